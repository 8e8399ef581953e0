import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import distributed
import pytest

from commands import stored_weights
from plantcast.registry.versions import RegisteredModel
from plants import cli_environment, tank, write_plant

DASK = Path(sys.executable).with_name("dask")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TRIALS = 6


@pytest.fixture(scope="module")
def cluster(commands, tmp_path_factory):
    """A scheduler, and two workers that have no setting of the team's and see `hidden` as an empty folder."""
    folder, hidden = tmp_path_factory.mktemp("cluster"), tmp_path_factory.mktemp("client")
    hiding = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', hidden]
    with ExitStack() as stack:

        def start(name, *command):
            (folder / name).mkdir()
            environment = cli_environment(folder / name / "home", PREFECT_HOME=str(folder / name / "prefect"))
            process = stack.enter_context(subprocess.Popen(command, cwd=folder / name, env=environment))
            stack.callback(process.kill)
            return process

        found_at = ["--scheduler-file", str(folder / "scheduler.json")]
        start("scheduler", DASK, "scheduler", *LOOPBACK, "--port", "0", *found_at)
        worker = [*(hiding if commands.small_disk else []), DASK, "worker", *LOOPBACK, *found_at]
        workers = [start(name, *worker, "--nthreads", "1", "--no-nanny") for name in ("one", "two")]
        client = stack.enter_context(distributed.Client(scheduler_file=found_at[1], timeout=300, set_as_default=False))
        client.wait_for_workers(2, timeout=300)
        yield SimpleNamespace(client=client, workers=workers, hidden=hidden, folder=folder)


def die_in_the_second_trial(marks):
    """Counted over all workers."""

    def plant_fault():
        from plantcast.training import trainer

        learn = trainer.learn

        def faulty(*arguments):
            for number in range(100):
                try:
                    (marks / str(number)).touch(exist_ok=False)
                    break
                except FileExistsError:
                    continue
            if number == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            return learn(*arguments)

        trainer.learn = faulty

    return plant_fault


def test_a_cluster_gives_the_models_of_one_process_even_when_it_loses_a_worker(
    cluster, commands, store, prefect, tmp_path
):
    areas = {"a": tank(500), "b": tank(500, seed=1)}

    def train(name, **settings):
        plant_file = write_plant(cluster.hidden, areas, name=name, search={"trials": TRIALS})
        result = commands.run(cluster.hidden / name, "train", plant_file, **settings)
        assert result.returncode == 0, result.output
        assert [RegisteredModel(store, f"{name}-{area}").aliases() for area in areas] == [{"challenger": 1}] * 2
        return [stored_weights(store, f"{name}-{area}") for area in areas]

    address = cluster.client.scheduler.address
    spread, alone = train("spread", PLANTCAST_DASK_ADDRESS=address), train("alone")
    assert spread == alone
    assert all(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    (marks := tmp_path / "marks").mkdir()
    cluster.client.run(die_in_the_second_trial(marks))
    assert train("shaken", PLANTCAST_DASK_ADDRESS=address) == alone
    assert {worker.poll() for worker in cluster.workers} == {None, -signal.SIGKILL}
    assert len(list(marks.iterdir())) > 2 * (TRIALS + 1)  # each area's trials and refit, and the lost one again
    runs = store.client.search_runs([store.experiment("shaken")])
    assert [run.info.status for run in runs] == ["FINISHED"] * 2 * (TRIALS + 1)
    assert not list(cluster.folder.glob("*/home"))

    flow_runs = {"id": {"any_": [each for run in runs if (each := run.data.tags.get("prefect_flow_run"))]}}
    tasks = prefect.post("task_runs/filter", json={"flow_runs": flow_runs}).json()
    assert sum(task["name"].startswith("trial") for task in tasks) == 2 * TRIALS
    assert {task["state_type"] for task in tasks} == {"COMPLETED"}


def test_ctrl_c_stops_every_area_and_the_same_command_goes_on(cluster, commands, store):
    plant_file = write_plant(cluster.hidden, {"a": tank(500), "b": tank(500, seed=1)}, name="stopped")
    train, settings = (cluster.hidden / "stopped", "train", plant_file), {}
    settings["PLANTCAST_DASK_ADDRESS"] = cluster.client.scheduler.address
    stopped = commands.run(*train, fault="SIGINT", at="plantcast.training.search:state_to_bytes", **settings)
    assert (stopped.returncode, "Traceback" in stopped.output) == (130, False), stopped.output
    assert not store.client.search_runs([store.experiment("stopped")], "status = 'RUNNING'")
    assert "(kept)" in commands.run(*train, **settings).output
    assert (
        RegisteredModel(store, "stopped-a").aliases()
        == RegisteredModel(store, "stopped-b").aliases()
        == {"challenger": 1}
    )


def test_an_unreachable_scheduler_stops_it_before_training(commands, home, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = commands.run(home, "train", write_plant(tmp_path, {"a": tank()}), PLANTCAST_DASK_ADDRESS=address)
    assert (result.returncode, len(result.output.splitlines())) == (1, 2), result.output
    assert "Check PLANTCAST_DASK_ADDRESS" in result.output
