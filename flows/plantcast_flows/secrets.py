"""Prefect's Secret blocks, as the store behind `url_secret`."""

import os

from plantcast.errors import ConfigError


def prefect_secret(name: str) -> str:
    from .prefect_api import check_api, prefect_api, wait_for_history

    with prefect_api() as own_server:
        from prefect.blocks.system import Secret
        from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

        # An embedded server has a new address each time, and Prefect remembers the first.
        login = (PREFECT_API_URL, PREFECT_API_AUTH_STRING)
        with temporary_settings({each: os.environ[each.name] for each in login if each.name in os.environ}):
            check_api()
            try:
                return str(Secret.load(name, _sync=True).get())  # type: ignore[union-attr, call-arg, unused-ignore]
            except ValueError:
                raise ConfigError(
                    f"Prefect has no Secret block '{name}'. Create it under Blocks in Prefect's UI."
                ) from None
            finally:
                if own_server:  # Loading a block sends an event, and the server is about to stop.
                    wait_for_history([])
