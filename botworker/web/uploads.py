"""Receiving one file. `guard.py` has checked its size, and lists the routes that may."""

from typing import Any

from fastapi import Request
from starlette.datastructures import UploadFile

from botworker.core.errors import Invalid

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


async def uploaded_file(request: Request) -> tuple[str, bytes]:
    """Its name and its content."""
    async with request.form(max_files=1, max_fields=5) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise Invalid({"file": "send the file as the field `file` of a multipart form"})
        return file.filename or "file", await file.read()
