"""Receiving one file. `guard.py` has checked its size, and lists the routes that may."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from fastapi import Request
from starlette.datastructures import UploadFile

from botworker.attachments.intake import READ_AT_ONCE
from botworker.core.errors import Invalid

reading_files = anyio.CapacityLimiter(READ_AT_ONCE)
"""For a thread that reads a member's file, so that it takes none from other requests."""

# A route reads the form itself, since FastAPI would do so before it checks who is sending.
FILE_FORM: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "required": ["file"],
                    "properties": {"file": {"type": "string", "format": "binary"}},
                }
            }
        },
    }
}


@asynccontextmanager
async def spooled_file(request: Request) -> AsyncIterator[UploadFile]:
    """A large one is on disk until it is read."""
    async with request.form(max_files=1, max_fields=5) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise Invalid({"file": "send the file as the field `file` of a multipart form"})
        yield file


async def uploaded_file(request: Request) -> tuple[str, bytes]:
    """Its name and its content."""
    async with spooled_file(request) as file:
        return file.filename or "file", await file.read()
