"""What holds for every request: limits on its body, its origin, and the response's headers."""

import json
import re
from typing import Any

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from botworker.attachments.intake import MAX_BYTES, TOO_LARGE
from botworker.core.text import storable
from botworker.web.direct.errors import openai_error

MAX_BODY_BYTES = 1_000_000
FORM_OVERHEAD_BYTES = 10_000
MAX_JSON_DEPTH = 30
# Checking a larger body can take long enough to hold up every other request.
SMALL_BODY_BYTES = 20_000
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")

_UPLOADS = re.compile(r"/api/chat/attachments|/admin/api/knowledge/[\w-]+/uploads")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class _Refused(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._checking = anyio.CapacityLimiter(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if headers.get("content-type") == "application/pdf":
                    # Some browsers apply the policy to their own viewer, which then stays blank.
                    headers["Content-Security-Policy"] = "frame-ancestors 'none'"
                if origin := scope.get("state", {}).get("allowed_origin"):
                    headers.update({"Access-Control-Allow-Origin": origin, "Vary": "Origin"})
                is_asset = scope["path"].startswith("/static/")
                headers.setdefault("Cache-Control", "no-cache" if is_asset else "no-store")
            await send(message)

        headers = Headers(scope=scope)
        try:
            # These routes use no cookie, so another site can do nothing in a member's name.
            is_open = scope["method"] in SAFE_METHODS or scope["path"].startswith(
                ("/widget/", "/v1/", "/hooks/")
            )
            if not is_open and _is_cross_site(headers):
                raise _Refused(403, "Requests from other sites are refused.")
            if is_upload := _is_upload(scope, headers):
                body = b""
            else:
                body = await _read_body(headers, receive)
            if scope["path"].startswith("/hooks/"):
                _check_text(scope, headers, b"")  # Its body is parsed once its sender is known.
            elif len(body) <= SMALL_BODY_BYTES:
                _check_text(scope, headers, body)
            else:
                await anyio.to_thread.run_sync(
                    _check_text, scope, headers, body, limiter=self._checking
                )
        except _Refused as refused:
            status, reason = refused.status, refused.reason
            error = openai_error(status, reason) if scope["path"].startswith("/v1/") else None
            await JSONResponse(error or {"error": reason}, status)(scope, receive, send_guarded)
            return
        unread: list[Message] = [] if is_upload else [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send_guarded)


def _is_cross_site(headers: Headers) -> bool:
    """This also covers the login form, which has no session to tie a CSRF token to."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _is_upload(scope: Scope, headers: Headers) -> bool:
    """A file's route reads the body itself, once it knows who is sending."""
    if scope["method"] != "POST" or not _UPLOADS.fullmatch(scope["path"]):
        return False
    if "content-length" not in headers or "transfer-encoding" in headers:
        raise _Refused(411, "An upload needs a Content-Length.")
    if int(headers["content-length"]) > MAX_BYTES + FORM_OVERHEAD_BYTES:
        raise _Refused(413, f"The file cannot be used: {TOO_LARGE}.")
    return True


async def _read_body(headers: Headers, receive: Receive) -> bytes:
    too_large = _Refused(413, f"A request may have at most {MAX_BODY_BYTES:,} bytes.")
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise _Refused(400, "The request was cut off.")
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            raise too_large
        if not message.get("more_body"):
            return bytes(body)


def _check_text(scope: Scope, headers: Headers, body: bytes) -> None:
    kind = headers.get("content-type", "json").lower()
    encoded = scope["query_string"] + (body if "urlencoded" in kind else b"")
    if "\0" in scope["path"] or b"%00" in encoded or b"\0" in body:
        raise _Refused(400, "Text may not contain NUL.")
    if body and "json" in kind:
        try:
            _check_json(json.loads(body, parse_constant=_not_json), MAX_JSON_DEPTH)
        except RecursionError:
            raise _Refused(400, f"JSON may nest at most {MAX_JSON_DEPTH} levels.") from None
        except ValueError as error:
            raise _Refused(400, f"The body is not valid JSON: {error}") from None


def _check_json(value: Any, depth: int) -> None:
    if isinstance(value, str) and storable(value) != value:
        raise _Refused(400, "Text may not contain NUL or invalid Unicode.")
    if isinstance(value, dict | list):
        if depth == 0:
            raise RecursionError
        for child in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_json(child, depth - 1)


def _not_json(name: str) -> None:
    raise ValueError(f"{name} is no JSON value")
