"""Plants with registered models, made in this process, and long-running commands."""

import itertools
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import httpx
import pytest

from plantcast.app import promotion
from plantcast.app.areas import open_area
from plantcast.app.registration import add_version
from plantcast.forecaster.training_summary import TrainingSummary
from plantcast.registry.forecast_log import ForecastLog
from plantcast.registry.runs import open_run
from plants import cli_environment, fit, tank, write_plant

RECORDS = tank(1200)
PINNED = {"network": {"units": [26], "history": 8}, "autoencoder": {"epochs": 2, "samples_per_epoch": 20_000}}
# By default client and server both drop an idle connection after 5 s, and a request sent just then is lost.
BRIEF_KEEP_ALIVE = httpx.Limits(keepalive_expiry=1)
_numbers = itertools.count()


@cache
def weak():
    """Fitted on 500 rows, and not told the valve's plan."""
    return fit(RECORDS[:500], controls=[], **PINNED)


@cache
def strong():
    return fit(RECORDS[:700], **PINNED)


def as_if_fitted_on(rows, model):
    """Claiming more records than it saw keeps every score honest."""
    return replace(model[0], fitted_until=RECORDS.index[rows - 1]), model[1]


def register(area, model):
    forecaster, tested = model
    with open_run(area.store(), area.plant.plant, area.name, {"job": "train", "area": area.name}) as run:
        run.child("trial 00", {"optuna_trial": "0"}).end()
        return add_version(area.registered, run, forecaster, TrainingSummary(test_forecasts=tested)).number


class Works:
    """A plant with the one area `tank`, under a name that no other test uses."""

    def __init__(self, folder, home, plant_name=None):
        self.folder, self.home = folder, home
        self.plant_name = plant_name or f"works{next(_numbers)}"
        self.write(RECORDS[:700])

    def write(self, records, **keys):
        self.file = write_plant(self.folder, {"tank": records}, self.plant_name, **keys)
        self.area = open_area(self.file)
        self.name, self.store, self.registered = self.area.model_name, self.area.store(), self.area.registered
        self.forecast_log = ForecastLog(self.store, self.plant_name, "tank")

    def register(self, model):
        return register(self.area, model)

    def add_champion(self, model):
        self.register(model)
        return self.force("for the test").version

    def force(self, reason, which="challenger"):
        return promotion.promote(self.area, which, True, reason)[-1]

    def promote(self, **options):
        return promotion.promote(self.area, **options)

    def tags(self, version):
        return self.registered.find(version).tags

    @property
    def champion(self):
        return self.registered.aliases().get("champion")


@pytest.fixture
def works(tmp_path, tmp_path_factory, monkeypatch):
    """The home is shared, since creating its databases takes seconds."""
    home = tmp_path_factory.getbasetemp() / "production"
    monkeypatch.setenv("PLANTCAST_HOME", str(home))
    monkeypatch.chdir(tmp_path)
    return Works(tmp_path, home)


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return result


@contextmanager
def running(home, log, ready, program, *arguments, **environment):
    """Yields the first address in the output once `ready` is in it, and stops the program after."""
    programs = Path(sys.executable).parent
    environment = cli_environment(home, **environment)
    environment["PATH"] = f"{programs}:{environment['PATH']}"
    with log.open("w") as output:
        command = [programs / program, *map(str, arguments)]
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output, start_new_session=True)
    try:
        wait_until(lambda: ready in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield re.search(r"http://[\d.]+:\d+", log.read_text())[0]
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)  # not SIGINT, which background jobs ignore
        process.wait(60)
