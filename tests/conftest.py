import pytest
from hypothesis import settings

import plantcast_flows  # noqa: F401  (switches the libraries' telemetry off before any is imported)
from plantcast.threads import use_one_core_per_job
from plants import fit, forget_servers, tank

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
use_one_core_per_job()
forget_servers()


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTCAST_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def fitted():
    """A forecaster fitted on the first 700 rows of `tank()`, and its judged test forecasts."""
    return fit(tank()[:700])
