"""Uploading a file for a message, and fetching one."""

from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from botworker import database
from botworker.attachments import intake, store
from botworker.core.chat import LOCAL, Address
from botworker.core.errors import Invalid, NotFound
from botworker.web.access import Member
from botworker.web.uploads import FILE_FORM, uploaded_file

router = APIRouter(prefix="/api/chat/attachments", tags=["Chat"])


@router.post("", status_code=201, openapi_extra=FILE_FORM)
async def upload_attachment(request: Request, viewer: Member) -> store.StoredFile:
    """Upload an image, a text file or a PDF of up to 10 MB, as the form field `file`.

    Then send its `id` in a message's `attachments`, within a day.
    """
    name, content = await uploaded_file(request)
    return await run_in_threadpool(_store, Address(LOCAL, viewer.id).person, name, content)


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
        raise NotFound("There is no such file, or it is no longer kept.")
    # We wrote the images ourselves. Anything else could be a page, so a browser never shows it.
    is_image = file.media_type.startswith("image/")
    how = f"{'inline' if is_image else 'attachment'}; filename*=UTF-8''{quote(file.name)}"
    kind = file.media_type if is_image else "application/octet-stream"
    return Response(file.content, media_type=kind, headers={"Content-Disposition": how})


def _store(person: str, name: str, content: bytes) -> store.StoredFile:
    try:
        with database.connect() as db:
            store.check_allowance(db, person)
        file = intake.prepare(content)
    except intake.Unusable as error:
        raise Invalid({"file": f"{intake.safe_name(name)} cannot be attached: {error}."}) from None
    with database.connect() as db:
        return store.add(db, person, name, file)
