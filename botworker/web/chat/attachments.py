"""Uploading a file for a message, and fetching one."""

from typing import Any
from urllib.parse import quote

import anyio
from fastapi import APIRouter, HTTPException, Request, Response
from starlette.datastructures import UploadFile

from botworker import database
from botworker.attachments import intake, store
from botworker.core.errors import Invalid, NotFound
from botworker.core.event import local_person
from botworker.core.language import N_, retold, tr
from botworker.web.access import Member
from botworker.web.lines import Lines
from botworker.web.uploads import FILE_FORM, reading_files, spooled_file

router = APIRouter(prefix="/api/chat/attachments", tags=["Chat"])

# One member's files are read one after another, which leaves a reader free for everyone else.
_lines = Lines(
    N_("Your earlier files are still being read. Send this one later."), patience_seconds=240
)


@router.post("", status_code=201, openapi_extra=FILE_FORM)
async def upload_attachment(request: Request, viewer: Member) -> store.StoredFile:
    """Upload an image, text, a PDF, a DOCX or an XLSX of up to 10 MB, as the form field `file`.

    Then send its `id` in a message's `attachments`, within a day.
    """
    person = str(local_person(viewer.id))
    async with _lines.first_in(person), spooled_file(request) as file:
        if await request.is_disconnected():
            raise HTTPException(400, "The request was cut off.")
        return await anyio.to_thread.run_sync(_store, person, file, limiter=reading_files)


@router.get(
    "/{id}",
    response_class=Response,
    responses={200: {"content": {"image/*": {}, "application/octet-stream": {}}}},
)
def fetch_attachment(viewer: Member, id: str) -> Response:
    """The file, for those who may read its message. All but images come as downloads."""
    with database.connect() as db:
        file = store.readable_by(db, id, viewer.id)
    if file is None:
        raise NotFound(tr("There is no such file, or it is no longer kept."))
    return as_response(file)


def as_response(file: Any) -> Response:
    # We wrote the images ourselves. Anything else could be a page, so a browser never shows it.
    is_image = file.media_type.startswith("image/")
    how = f"{'inline' if is_image else 'attachment'}; filename*=UTF-8''{quote(file.name)}"
    kind = file.media_type if is_image else "application/octet-stream"
    return Response(file.content, media_type=kind, headers={"Content-Disposition": how})


def _store(person: str, upload: UploadFile) -> store.StoredFile:
    name = upload.filename or "file"
    try:
        with database.connect() as db:
            store.check_allowance(db, person)
        file = intake.prepare(upload.file.read())
    except intake.Unusable as error:
        told = {"name": intake.safe_name(name), "cause": retold(str(error))}
        raise Invalid({"file": tr("{name} cannot be attached: {cause}.", **told)}) from None
    with database.connect() as db:
        return store.add(db, person, name, file)
