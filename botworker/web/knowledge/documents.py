"""Opening an upload that a bot has cited."""

from itertools import groupby
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Query, Request, Response
from markdown_it import MarkdownIt
from sqlalchemy import text

from botworker import database
from botworker.activities.chat_config import ChatConfig
from botworker.core.errors import NotFound
from botworker.knowledge.bases.upload_links import Grant, grant_in, is_pdf, section_id
from botworker.web.access import identify
from botworker.web.pages import render

router = APIRouter(include_in_schema=False)

SHOWN_PASSAGES = 200
_BEFORE_THE_CITED = 50

_BOT = text("""
    SELECT config_json FROM ai_bots b
    LEFT JOIN ai_bot_activities a ON a.bot_id = b.id AND activity_type = 'local_chat'
    WHERE b.id = :bot_id AND b.is_active
""")
_UPLOAD = text("""
    SELECT CASE WHEN :is_pdf THEN content END AS content,
        CASE WHEN NOT :is_pdf THEN chunks END AS chunks
    FROM botworker.knowledge_uploads JOIN botworker.knowledge_documents USING (source_id, name)
    WHERE source_id = :source_id AND name = :name
""")


@router.get("/documents/{key}/{name:path}")
def document_page(
    request: Request, key: str, name: str, at: Annotated[str, Query(max_length=20)] = ""
) -> Response:
    """A PDF is sent as it is. Of any other file, only the text that the bot has is shown."""
    with database.connect() as db:
        grant = grant_in(db, key, name)
    _check_reader(request, grant)
    with database.connect() as db:
        values = {"source_id": grant.source_id, "name": name, "is_pdf": is_pdf(name)}
        if (upload := db.execute(_UPLOAD, values).first()) is None:
            raise NotFound("This document has been removed.")
    headers = {"X-Robots-Tag": "noindex"}
    if is_pdf(name):
        headers["Content-Disposition"] = f"inline; filename*=UTF-8''{quote(name, safe='')}"
        return Response(upload.content, headers=headers, media_type="application/pdf")
    is_part = len(upload.chunks) > SHOWN_PASSAGES
    sections = _sections(upload.chunks, at)
    page = render(request, "knowledge/document.html", name=name, sections=sections, is_part=is_part)
    page.headers.update(headers)
    return page


def _check_reader(request: Request, grant: Grant) -> None:
    if grant.has_expired:
        raise HTTPException(410, "This link has expired. Ask the bot again for a new one.")
    with database.connect() as db:
        bot = db.execute(_BOT, {"bot_id": grant.bot_id}).first()
    viewer = request.state.viewer = identify(request)
    if viewer and viewer.is_admin and viewer.bot_ids is None:
        return
    if not grant.last_day:
        if viewer is None or viewer.bot_ids is not None:
            raise HTTPException(401, "Log in to read this.", {"WWW-Authenticate": "Bearer"})
        if bot and ChatConfig.usable_part(bot.config_json).blocks(str(viewer.id)):
            raise HTTPException(403, "This document is for those who can talk to its bot.")
    if bot is None:
        raise NotFound("This document is not available, since its bot is switched off.")


def _sections(chunks: list[dict[str, str]], cited: str) -> list[dict[str, Any]]:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    place = next((n for n, one in enumerate(chunks) if section_id(one["heading"]) == cited), None)
    start = max(min((place or 0) - _BEFORE_THE_CITED, len(chunks) - SHOWN_PASSAGES), 0)
    shown = list(enumerate(chunks))[start : start + SHOWN_PASSAGES]
    sections = []
    for heading, passages in groupby(shown, key=lambda pair: pair[1]["heading"]):
        contents = {n: one["content"] for n, one in passages}
        html = markdown.render("\n\n".join(contents.values()))
        sections.append({"heading": heading, "html": html, "is_cited": place in contents})
    return sections
