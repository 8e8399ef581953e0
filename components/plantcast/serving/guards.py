"""Who may ask, and how much they may send."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from ..errors import ConfigError

TOKEN_VARIABLE = "PLANTCAST_TOKEN"
_SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    cure = f"Set {TOKEN_VARIABLE} to a secret of {_SHORTEST_TOKEN} characters or more, as from `openssl rand -hex 24`."
    if token and (len(token) < _SHORTEST_TOKEN or not token.isascii() or not token.isprintable() or " " in token):
        raise ConfigError(f"The token is too short, or is not ASCII without spaces. {cure}")
    if not token and not is_loopback(host):
        raise ConfigError(f"Other machines could reach {host or 'that address'}, so a token is needed. {cure}")


def check_caller(request: Request, given: str | None, token: str | None) -> None:
    if token:
        if not hmac.compare_digest((given or "").encode(), token.encode()):
            message = "Send the server's token in the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    # A web page can point a name of its own at loopback, but cannot hide that name.
    elif not is_loopback(_host_of(request)):
        raise HTTPException(403, f"With no {TOKEN_VARIABLE} set, address this server as 127.0.0.1 or localhost.")


async def read_body(request: Request, limit: int) -> bytes:
    """Refused on its declared length, or else as soon as too much has come."""
    refusal = HTTPException(413, f"The body is over the limit of {limit:,} bytes. Send only the latest records.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise refusal
    except ClientDisconnect:
        raise HTTPException(400, "The body broke off.") from None
    return bytes(body)


def _host_of(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""
