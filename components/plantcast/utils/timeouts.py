"""Giving up on a server that accepts a connection and then says nothing."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")

TIMEOUT_SECONDS = 20


def call_with_timeout(request: Callable[[], Result], seconds: float | None = None) -> Result:
    """The clients' own timeouts and retries add up to minutes."""
    answer: Future[Result] = Future()

    def ask() -> None:
        try:
            answer.set_result(request())
        except Exception as error:
            answer.set_exception(error)

    asking = threading.Thread(target=ask, daemon=True)  # a pool's thread would hold up the exit
    asking.start()
    asking.join(seconds := seconds or TIMEOUT_SECONDS)
    if not answer.done():
        raise TimeoutError(f"no answer in {seconds} seconds")
    return answer.result()
