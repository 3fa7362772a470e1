"""The language of members' pages, and the translations that their scripts need."""

import time
from contextlib import suppress
from typing import Any

from fastapi.concurrency import run_in_threadpool
from sqlalchemy import text
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from botworker import database
from botworker.core.language import current_catalogue, speaking
from config.settings import settings

MEMBERS_PAGES = ("/chat", "/login", "/join/", "/account")
KEEP_SECONDS = 60

_BOTS_LANGUAGES = text("""
    SELECT DISTINCT s.settings ->> 'language' FROM ai_bots b
    JOIN ai_bot_activities a ON a.bot_id = b.id AND a.activity_type = 'local_chat' AND a.is_enabled
    LEFT JOIN botworker.bot_settings s ON s.bot_id = b.id WHERE b.is_active
""")


class MembersLanguage:
    """The site's language. If it names none, the one that all bots of the web chat share."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._shared: str | None = None
        self._stale_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        is_page = path.startswith(MEMBERS_PAGES)
        # A program that calls the same routes may rely on the English of their errors.
        is_pages_call = path.startswith("/api/chat/") and "x-page-user" in Headers(scope=scope)
        if not (is_page or is_pages_call):
            await self.app(scope, receive, send)
            return
        if not settings().language and (is_page or time.monotonic() > self._stale_at):
            self._stale_at = time.monotonic() + KEEP_SECONDS
            await run_in_threadpool(self._look_at_bots)
        with speaking(settings().language or self._shared):
            await self.app(scope, receive, send)

    def _look_at_bots(self) -> None:
        # If Postgres is away, the route says so, in the language that was known last.
        with suppress(*database.ERRORS), database.connect() as db:
            languages = db.scalars(_BOTS_LANGUAGES).all()
            self._shared = languages[0] if len(languages) == 1 else None


def texts_for(scripts: str) -> dict[str, Any]:
    """The translations for the scripts whose path in `static` begins so. English has none."""
    catalogue = current_catalogue()
    return catalogue.for_scripts(f"botworker/web/static/{scripts}") if catalogue else {}
