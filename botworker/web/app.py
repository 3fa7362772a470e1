"""Putting the routes together."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from botworker.web import account, entrance, hooks, reference
from botworker.web.admin import api as admin_api
from botworker.web.admin import (
    approvals,
    blocks,
    costs,
    drafts,
    flags,
    handovers,
    insights,
    open_work,
    places,
    posts,
    reminders,
    rooms,
    status,
    tokens,
    turns,
    users,
    users_api,
)
from botworker.web.bots import api as bots_api
from botworker.web.bots import editor, playground, quality, tools
from botworker.web.chat import api as chat_api
from botworker.web.chat import attachments, finding
from botworker.web.direct import completions, widget
from botworker.web.failures import add_error_handlers
from botworker.web.guard import Guard
from botworker.web.knowledge import answers_api, answers_pages, documents, manual, pages
from botworker.web.knowledge import api as knowledge_api
from botworker.web.language import MembersLanguage


def create_app() -> FastAPI:
    # FastAPI's own reference pages need no login, and load their scripts from a CDN.
    app = FastAPI(title="botworker", version="1", openapi_url=None)
    app.add_middleware(MembersLanguage)
    app.add_middleware(Guard)
    add_error_handlers(app)
    bots = (bots_api, editor, playground, quality, tools)
    knowledge = (knowledge_api, pages, manual, answers_api, answers_pages, documents)
    admin = (
        turns,
        posts,
        approvals,
        blocks,
        drafts,
        flags,
        handovers,
        insights,
        open_work,
        places,
        costs,
        status,
        users,
        rooms,
        reminders,
        tokens,
        users_api,
        admin_api,
    )
    chat = (chat_api, attachments, finding, completions, widget)
    for module in (entrance, account, *bots, *knowledge, *chat, *admin, hooks, reference):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app
