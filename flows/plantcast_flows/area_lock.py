"""One run of an area at a time, on this machine or on any worker of a team's server."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from secrets import token_hex

from filelock import FileLock
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.concurrency.sync import concurrency
from prefect.exceptions import ObjectAlreadyExists, PrefectHTTPStatusError
from prefect.variables import Variable

from plantcast.utils.settings import Settings, home

from .reporting import slug
from .terminal import say

_LEASE_SECONDS = 120  # how long a killed run holds up the next
_HEARTBEAT_SECONDS, _SILENT_SECONDS = 30.0, 180.0


@contextmanager
def area_lock(model_name: str) -> Iterator[None]:
    """Waits until no other run of the area is going."""
    name = f"plantcast-{slug(model_name)}"
    if Settings().embedded_api:
        # An embedded server may stop with its client, and would then never free the slot.
        with FileLock(home() / f"{name}.turn.lock"):
            yield
        return
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists, PrefectHTTPStatusError):
        client.upsert_global_concurrency_limit_by_name(name, 1)  # another run may create it at the same moment
    with _slot(name), _heartbeat(name):
        yield


def _slot(name: str) -> ExitStack:
    """By default Prefect keeps leases in memory and used slots in its database, so a restart strands a slot."""
    held = ExitStack()
    while True:
        last_heartbeat = Variable.get(name)
        with suppress(TimeoutError):
            held.enter_context(concurrency(name, 1, _SILENT_SECONDS, lease_duration=_LEASE_SECONDS, strict=True))
            return held
        if Variable.get(name) != last_heartbeat:
            say(f"Waiting for the run that holds {name}.", "dim")
            continue
        say(f"No run holds {name} any more, so its slot is freed.", "yellow")
        Variable.set(name, token_hex(), overwrite=True)  # or another waiting run would free it again
        with get_client(sync_client=True) as client:
            client.update_global_concurrency_limit(name, GlobalConcurrencyLimitUpdate(active_slots=0))


@contextmanager
def _heartbeat(name: str) -> Iterator[None]:
    """A Prefect variable that keeps changing while the slot is in use."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            with suppress(Exception):  # if the server stays away, the lease's renewal ends the run
                Variable.set(name, token_hex(), overwrite=True)

    Variable.set(name, token_hex(), overwrite=True)
    threading.Thread(target=copy_context().run, args=[beat], daemon=True).start()
    try:
        yield
    finally:
        done.set()
