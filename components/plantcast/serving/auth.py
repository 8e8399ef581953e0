"""Who may call the server."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from ..errors import ConfigError

TOKEN_VARIABLE = "PLANTCAST_TOKEN"
_SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    fix = f"Set {TOKEN_VARIABLE} to a secret of {_SHORTEST_TOKEN} characters or more, as from `openssl rand -hex 24`."
    if token and (len(token) < _SHORTEST_TOKEN or not token.isascii() or not token.isprintable() or " " in token):
        raise ConfigError(f"The token is too short, or is not ASCII without spaces. {fix}")
    if not token and not is_loopback(host):
        raise ConfigError(f"Other machines could reach {host or 'that address'}, so a token is needed. {fix}")


def check_caller(request: Request, given: str | None, token: str | None) -> None:
    if token:
        if not hmac.compare_digest((given or "").encode(), token.encode()):
            message = "Send the server's token in the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    # A web page can point a name of its own at loopback, but cannot hide that name.
    elif not is_loopback(_host_of(request)):
        raise HTTPException(403, f"With no {TOKEN_VARIABLE} set, address this server as 127.0.0.1 or localhost.")


def _host_of(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""
