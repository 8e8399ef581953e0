"""Named secrets. The library has no store for them; the program around it installs one."""

from collections.abc import Callable

from ..errors import ConfigError

_stores: list[Callable[[str], str]] = []


def use_secret_store(look_up: Callable[[str], str]) -> None:
    _stores[:] = [look_up]


def read_secret(name: str) -> str:
    if not _stores:
        raise ConfigError("`url_secret` needs Prefect. Import plantcast_flows first, or use `url_env`.")
    return _stores[0](name)
