from contextlib import ExitStack, closing

import httpx
import pytest
from hypothesis import settings

import plantcast_flows  # noqa: F401  (switches the libraries' telemetry off before any is imported)
from commands import Commands
from plantcast.utils.threads import single_threaded
from plantcast_flows.prefect_api import embedded_server
from plants import fit, forget_servers, tank

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.register_profile("fuzz", deadline=None, max_examples=3000, database=None)
settings.load_profile("quick")
forget_servers()


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """As in the pipeline, for the tests that call its parts."""
    with single_threaded():
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTCAST_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def fitted():
    """A forecaster fitted on the first 700 rows of `tank()`, and its scored test forecasts."""
    return fit(tank()[:700])


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    with ExitStack() as running:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PLANTCAST_HOME", str(tmp_path_factory.mktemp("prefect")))
            patch.setenv("PREFECT_HOME", "")  # the server sets it; this puts it back
            address = running.enter_context(embedded_server())
        yield f"{address}/api"


@pytest.fixture(scope="session")
def commands(tmp_path_factory, prefect_api):
    """Faster than `plants.cli`, which is for tests of a command's start and of the embedded Prefect server."""
    folder = tmp_path_factory.mktemp("commands")
    with closing(Commands(folder, PREFECT_API_URL=prefect_api, PREFECT_HOME=str(folder / "prefect"))) as commands:
        assert httpx.get(f"{prefect_api}/health", timeout=300, trust_env=False).is_success
        yield commands
