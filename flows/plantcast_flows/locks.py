"""The lock that lets only one of an area's scheduled runs go at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock
from prefect.client.orchestration import get_client
from prefect.concurrency.sync import concurrency
from prefect.exceptions import ObjectAlreadyExists, PrefectHTTPStatusError

from plantcast.utils.home import home
from plantcast.utils.settings import Settings

from .artifacts import slug

_LEASE_SECONDS = 120  # how long a killed run holds up the next


@contextmanager
def area_lock(model_name: str) -> Iterator[None]:
    """Waits until no other run of the area is going, on this machine or on any worker of a team's server."""
    name = f"plantcast-{slug(model_name)}"
    if Settings().embedded_api:
        # An embedded server may stop with its client, and would then never free the slot.
        with FileLock(home() / f"{name}.turn.lock"):
            yield
        return
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists, PrefectHTTPStatusError):
        client.upsert_global_concurrency_limit_by_name(name, 1)  # another run may create it at the same moment
    with concurrency(name, strict=True, lease_duration=_LEASE_SECONDS):
        yield
