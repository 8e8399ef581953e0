"""Running a flow from a command: both stores are reachable first, and Prefect has the whole history after."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import typer

from plantcast.utils.leases import abandoned, lease
from plantcast.utils.settings import Settings, check_free_space

from .environment import silence_libraries
from .prefect_api import check_api, prefect_api, started_task_runs, wait_for_history
from .terminal import say


def run_flow(module: str, name: str, *arguments: object, when_stopped: str = "Stopped.") -> tuple[Any, Any]:
    """The flow's state and its result. Its slow imports are made while an embedded Prefect server starts."""
    check_free_space()
    try:
        with prefect_api():
            from plantcast.registry.store import Store

            Store()
            flow = getattr(import_module(f"plantcast_flows.{module}"), name)
            silence_libraries()
            check_api()
            with _leased_flows():
                try:
                    state = flow(*arguments, return_state=True)
                finally:
                    with suppress(Exception):  # Prefect may be what failed
                        wait_for_history(started_task_runs)
            result = None if state.data is None else state.result(raise_on_failure=False)
    except Exception:
        raise
    except BaseException:  # Ctrl-C, or Prefect's own class for SIGTERM
        say(when_stopped, "yellow", error=True)
        raise typer.Exit(130) from None
    if isinstance(result, BaseException):
        raise result
    return state, result


@contextmanager
def _leased_flows() -> Iterator[None]:
    """Flows started inside are marked as crashed by the next command, should this process be killed.

    Prefect does that itself only for runs that one of its workers started.
    """
    from prefect import tags

    address = "embedded" if Settings().embedded_api else Settings().prefect_api_url
    kind = f"prefect-{zlib.crc32(address.encode()):08x}"
    killed = []
    for name in abandoned(kind):
        killed.append(f"command:{name}")
        _crash_unfinished(killed[-1])
    with lease(kind) as name, tags(f"command:{name}"):
        yield
    for tag in killed:  # the server records tasks from events, so their last ones may have come in only now
        _crash_unfinished(tag)


def _crash_unfinished(tag: str) -> None:
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
    from prefect.states import Crashed

    unfinished = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    tagged, message = {"tags": {"all_": [tag]}}, "Its process was killed."
    with get_client(sync_client=True) as client:
        for flow_run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(tagged | unfinished)):
            client.set_flow_run_state(flow_run.id, Crashed(message=message), force=True)
        for task_run in client.read_task_runs(
            flow_run_filter=FlowRunFilter.model_validate(tagged),
            task_run_filter=TaskRunFilter.model_validate(unfinished),
        ):
            client.set_task_run_state(task_run.id, Crashed(message=message), force=True)
