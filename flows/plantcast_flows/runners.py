"""The runner that makes each step of the pipeline a Prefect task."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import TagsContext
from prefect.runtime import flow_run, task_run

from plantcast.training.allocator import keep_freed_memory
from plantcast.training.pipeline import Result, Runner

from .prefect_api import started_task_runs


class PrefectRunner(Runner):
    def __init__(self) -> None:
        keep_freed_memory()

    def step(self, function: Callable[..., Result], *arguments: Any) -> Result:
        @wraps(function)
        def recorded(*arguments: Any, **keys: Any) -> Result:
            started_task_runs.append(UUID(task_run.get_id()))  # a hook would add two lines to the run's log
            return function(*arguments, **keys)

        with TagsContext():  # a task with tags asks the server for a slot before it starts
            # Prefect's cache would hash whole tables, and miss an edited file. The steps cache by content.
            return task(cache_policy=NO_CACHE, persist_result=False)(recorded)(*arguments)

    def tags(self) -> dict[str, str]:
        return {"prefect_flow_run": str(flow_run.get_id())}
