"""Keeps other sites' pages away from a service that trusts whoever can reach it."""

from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from service.api.errors import problem_response
from service.problems import ProblemError
from service.settings import is_loopback


class SameOriginGuard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope.get("headers", ()))
        refusal = _refusal(headers.get(b"host", b""), headers.get(b"origin"))
        await (self._app if refusal is None else problem_response(refusal))(scope, receive, send)


def _refusal(host: bytes, origin: bytes | None) -> ProblemError | None:
    # A page can point its own site's name at 127.0.0.1, and the browser would then let it read the answers.
    if not _names_loopback(host):
        return ProblemError("forbidden_host", "The Host header must be localhost or a loopback address.")
    # A page elsewhere cannot read the answers, but it could still post.
    if origin is not None and origin != b"http://" + host:
        return ProblemError("forbidden_origin", "Requests from the pages of other origins are refused.")
    return None


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname or "")
    except ValueError:
        return False
