import pytest
from hypothesis import settings

import plantcast_flows  # noqa: F401  (switches the libraries' telemetry off before any is imported)
from plantcast.utils.threads import single_threaded
from plants import fit, forget_servers, tank

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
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
