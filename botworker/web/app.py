"""Putting the routes together."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from botworker.web import entrance, reference
from botworker.web.admin import routes as admin
from botworker.web.bots import routes as bots
from botworker.web.chat import routes as chat
from botworker.web.failures import add_error_handlers
from botworker.web.guard import Guard


def create_app() -> FastAPI:
    # FastAPI's own reference pages need no login, and load their scripts from a CDN.
    app = FastAPI(title="botworker", version="1", openapi_url=None)
    app.add_middleware(Guard)
    add_error_handlers(app)
    for module in (entrance, bots, chat, admin, reference):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    return app
