"""A token in front of each server that cstg starts, since every user of a machine can reach its loopback.

A program sends the token as the password of HTTP basic authentication. A browser brings it once, as
`?token=`, and keeps it in a cookie.
"""

import base64
import hmac
import json
import os
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from cstg.cli.sign_in import TOKEN_VARIABLE

_REFUSAL = (
    "This server takes only the user who started it. Open the link that `cstg ui` or `cstg serve` printed, "
    "and then this address again. Each start has a new link.\n"
)


class RequireToken:
    """ASGI middleware that refuses every request and websocket without the token of this process."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._token = app, os.environ[TOKEN_VARIABLE]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if scope["type"] == "http" and self._is_token(request.query_params.get("token")):
            await self._sign_in(request, receive, send)
        elif self._is_token(_password(request)) or self._is_token(_cookie(request)):
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await PlainTextResponse(_REFUSAL, 401)(scope, receive, send)
        elif "prefect" in scope["subprotocols"]:
            await self._prefect_handshake(scope, receive, send)
        else:
            await WebSocket(scope, receive, send).close()

    def _is_token(self, given: object) -> bool:
        return isinstance(given, str) and given.isascii() and hmac.compare_digest(given, self._token)

    async def _sign_in(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        """Set the cookie. A browser is sent on to the address without the token, so that a copied link lacks it."""
        redirect = RedirectResponse(request.url.remove_query_params("token"), 303)
        redirect.set_cookie(_cookie_name(request), self._token, httponly=True, samesite="lax")

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("set-cookie", redirect.headers["set-cookie"])
            await send(message)

        if request.headers.get("sec-fetch-mode") == "navigate":
            await redirect(request.scope, receive, send)
        else:
            await self._app(request.scope, receive, send_with_cookie)

    async def _prefect_handshake(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Prefect's subscribers send no header, but the token in their first message. The app gets both again."""
        heard = [await receive()]
        await send({"type": "websocket.accept", "subprotocol": "prefect"})
        heard.append(await receive())
        if heard[-1]["type"] == "websocket.disconnect":
            return
        if not self._is_token(_token_in(heard[-1])):
            return await send({"type": "websocket.close", "code": 1008, "reason": "Invalid token"})

        async def replay() -> Message:
            return heard.pop(0) if heard else await receive()

        async def send_unless_accept(message: Message) -> None:
            if message["type"] != "websocket.accept":
                await send(message)

        await self._app(scope, replay, send_unless_accept)


def _password(request: HTTPConnection) -> str | None:
    """With any user name, or with none, as Prefect's clients send it."""
    with suppress(ValueError):
        encoded = request.headers.get("authorization", "").removeprefix("Basic ")
        return base64.b64decode(encoded).decode().rpartition(":")[2]
    return None


def _cookie(request: HTTPConnection) -> str | None:
    """Browsers also send it for a page from another port, which may be another user's. That does not count."""
    own = f"http://{request.headers.get('host')}"
    is_foreign = request.headers.get("origin", own) != own
    return None if is_foreign else request.cookies.get(_cookie_name(request))


def _cookie_name(request: HTTPConnection) -> str:
    """By the port that the browser sees, so that two servers do not sign each other out."""
    return f"cstg-{request.url.port}"


def _token_in(message: Message) -> object:
    with suppress(ValueError, LookupError, TypeError):
        return json.loads(message["text"])["token"]
    return None
