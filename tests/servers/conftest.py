import os
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from dotenv import dotenv_values

from commands import Commands
from plantcast.registry.store import Store
from production import BRIEF_KEEP_ALIVE


@pytest.fixture(scope="session")
def servers():
    """The folder of the running infra/servers.py."""
    if not (folder := os.environ.get("PLANTCAST_TEST_SERVERS")):
        pytest.skip("`make test-servers` starts the servers that this needs")
    return Path(folder)


@pytest.fixture(scope="session")
def team(servers, tmp_path_factory):
    """A client's environment."""
    return dotenv_values(servers / "client.env") | {"PREFECT_HOME": str(tmp_path_factory.mktemp("prefect"))}


@pytest.fixture(scope="session")
def commands(team, tmp_path_factory):
    with closing(Commands(tmp_path_factory.mktemp("commands"), **team)) as commands:
        yield commands


@pytest.fixture
def store(team, home, monkeypatch):
    for name, value in team.items():
        monkeypatch.setenv(name, value)
    return Store()


@pytest.fixture(scope="session")
def prefect(team):
    login = tuple(team["PREFECT_API_AUTH_STRING"].split(":"))
    settings = {"auth": login, "timeout": 120, "trust_env": False, "limits": BRIEF_KEEP_ALIVE}
    with httpx.Client(base_url=team["PREFECT_API_URL"], **settings) as client:
        yield client
