# A team's servers. Run `python infra/passwords.py infra/.env` first; docs/servers.md has the rest.
name: plantcast

x-plantcast: &plantcast
  build: {context: .., dockerfile: infra/Dockerfile}
  entrypoint: [python, /opt/plantcast/services.py]
  init: true
  restart: unless-stopped

x-addresses: &addresses
  BIND_ADDRESS: 0.0.0.0 # inside the container; `ports` decides who can connect
  POSTGRES_ADDRESS: postgres:5432
  S3_ADDRESS: s3:8333
  MLFLOW_PORT: 5000
  PREFECT_PORT: 4200

x-patience: &patience {interval: 10s, start_period: 3m}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/passwords.py}
    ports: ["127.0.0.1:5432:5432"]
    volumes: [postgres:/var/lib/postgresql/data]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for a key, so the others stay inside the container.
    command: >
      server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=1000
    environment:
      AWS_ACCESS_KEY_ID: mlflow
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?run infra/passwords.py}
    networks: [storage]
    volumes: [s3:/data]

  setup:
    <<: *plantcast
    command: [setup]
    restart: "no"
    depends_on: [postgres, s3]
    networks: [default, storage]
    environment:
      <<: *addresses
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/passwords.py}
      MLFLOW_DATABASE_PASSWORD: ${MLFLOW_DATABASE_PASSWORD:?run infra/passwords.py}
      PREFECT_DATABASE_PASSWORD: ${PREFECT_DATABASE_PASSWORD:?run infra/passwords.py}
      OPTUNA_DATABASE_PASSWORD: ${OPTUNA_DATABASE_PASSWORD:?run infra/passwords.py}
      S3_PASSWORD: ${S3_PASSWORD:?run infra/passwords.py}

  mlflow:
    <<: *plantcast
    command: [mlflow]
    depends_on: {setup: {condition: service_completed_successfully}}
    networks: [default, storage]
    environment:
      <<: *addresses
      MLFLOW_DATABASE_PASSWORD: ${MLFLOW_DATABASE_PASSWORD:?run infra/passwords.py}
      MLFLOW_PASSWORD: ${MLFLOW_PASSWORD:?run infra/passwords.py}
      MLFLOW_SESSION_SECRET: ${MLFLOW_SESSION_SECRET:?run infra/passwords.py}
      S3_PASSWORD: ${S3_PASSWORD:?run infra/passwords.py}
      PUBLIC_HOSTS: ${PUBLIC_HOSTS:-}
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:5000/health')"]

  prefect:
    <<: *plantcast
    command: [prefect]
    depends_on: {setup: {condition: service_completed_successfully}}
    environment:
      <<: *addresses
      PREFECT_DATABASE_PASSWORD: ${PREFECT_DATABASE_PASSWORD:?run infra/passwords.py}
      PREFECT_PASSWORD: ${PREFECT_PASSWORD:?run infra/passwords.py}
    ports: ["127.0.0.1:4200:4200"]
    volumes: [prefect:/home/plantcast]  # its leases, without which a restart would leave an area locked
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:4200/api/health')"]

  worker:
    <<: *plantcast
    command: [worker]
    depends_on: {mlflow: {condition: service_healthy}, prefect: {condition: service_healthy}}
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?run infra/passwords.py}
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?run infra/passwords.py}
      PLANTCAST_OPTUNA_URL: postgresql+psycopg://optuna:${OPTUNA_DATABASE_PASSWORD:?run infra/passwords.py}@postgres/optuna
      PLANTCAST_HOME: /home/plantcast/state
      PLANTCAST_MLFLOW_UI: ${MLFLOW_UI:-http://127.0.0.1:5000}
    volumes:
      - worker:/home/plantcast
      - ${PLANTS:-./plants}:/plants:ro

networks:
  storage: {internal: true}

volumes:
  postgres:
  prefect:
  s3:
  worker:
