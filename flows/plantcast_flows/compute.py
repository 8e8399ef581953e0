"""Where the heavy work is done: on the Dask cluster at `PLANTCAST_DASK_ADDRESS`, or else in this process."""

from contextlib import AbstractContextManager, nullcontext

from plantcast.errors import ConfigError
from plantcast.utils.settings import Settings

from .runners import PrefectRunner


def open_runner() -> AbstractContextManager[PrefectRunner]:
    if not (address := Settings().dask_address):
        return nullcontext(PrefectRunner())
    try:
        from .cluster import open_cluster
    except ImportError:
        raise ConfigError("PLANTCAST_DASK_ADDRESS is set, but Dask is missing. Install the `dask` extra.") from None
    return open_cluster(address)
