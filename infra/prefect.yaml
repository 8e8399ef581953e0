# Deploys Plantcast's flows to a work pool whose workers have Plantcast installed.
#
#   export PLANTCAST_PLANT_FILE=/plants/plant.yaml   # the path as the workers see it
#   export PLANTCAST_WORK_POOL=plantcast
#   prefect deploy --all --prefect-file infra/prefect.yaml
#
# These schedules hold for every area, and the plant file's own crons are not read. To give an area
# its own times, copy a deployment, rename it, and add `areas: [NAME]` to its parameters.
name: plantcast
pull: [] # the code is installed, so there is nothing to fetch

definitions:
  common: &common
    parameters:
      plant_file: "{{ $PLANTCAST_PLANT_FILE }}"
    work_pool:
      name: "{{ $PLANTCAST_WORK_POOL }}"
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}

deployments:
  - <<: *common
    name: train
    entrypoint: plantcast_flows.unattended.train
    schedules: [{cron: "0 2 * * 0", timezone: UTC}]
  - <<: *common
    name: forecast
    entrypoint: plantcast_flows.unattended.forecast
    schedules: [{cron: "0 6 * * *", timezone: UTC}]
  - <<: *common
    name: monitor
    entrypoint: plantcast_flows.unattended.monitor
    schedules: [{cron: "30 6 * * *", timezone: UTC}]
