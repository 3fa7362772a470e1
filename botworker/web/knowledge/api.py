"""`/admin/api/knowledge`."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from botworker import database
from botworker.attachments.intake import safe_name
from botworker.knowledge.bases import store
from botworker.knowledge.bases.lookup import BeingCopied, look_up
from botworker.knowledge.bases.store import Base
from botworker.knowledge.bases.uploads import upload_files
from botworker.web.access import Admin
from botworker.web.pages import RowId
from botworker.web.uploads import FILE_FORM, uploaded_file

router = APIRouter(prefix="/admin/api/knowledge", tags=["Knowledge"])


class Passage(BaseModel):
    source: str
    heading: str
    content: str
    link: str
    similarity: float | None


@router.get("")
def list_bases(_: Admin) -> list[Base]:
    """Every knowledge base."""
    with database.connect() as db:
        return store.list_bases(db)


@router.post("", status_code=201)
def create_base(_: Admin, base: store.NewBase) -> Base:
    """Create an empty base."""
    with database.transaction() as db:
        return store.create_base(db, base)


@router.get("/{name}")
def get_base(_: Admin, name: str) -> Base:
    """One base, with its sources and the progress of its refresh."""
    with database.connect() as db:
        return store.get_base(db, name)


@router.put("/{name}")
def change_base(_: Admin, name: str, changes: store.BaseChanges) -> Base:
    """Change the given fields. With another model, everything is embedded again."""
    with database.transaction() as db:
        return store.change_base(db, name, changes)


@router.delete("/{name}", status_code=204)
def delete_base(_: Admin, name: str) -> None:
    """Delete a base with its uploads and saved answers."""
    with database.transaction() as db:
        store.delete_base(db, name)


@router.post("/{name}/sources", status_code=201)
def add_source(_: Admin, name: str, source: store.NewSource) -> Base:
    """Add a source. Beat then refreshes the base."""
    with database.transaction() as db:
        return store.add_source(db, name, source)


@router.delete("/{name}/sources/{source_id}")
def remove_source(_: Admin, name: str, source_id: RowId) -> Base:
    """Remove a source with its documents."""
    with database.transaction() as db:
        return store.remove_source(db, name, source_id)


@router.post("/{name}/uploads", status_code=201, openapi_extra=FILE_FORM)
async def upload_document(request: Request, _: Admin, name: str) -> Base:
    """Store a file of up to 10 MB, as the form field `file`.

    It replaces one with the same name, unless it cannot be read.
    """
    file_name, content = await uploaded_file(request)
    return await run_in_threadpool(upload_files, name, {safe_name(file_name): content})


@router.delete("/{name}/uploads/{file_name}")
def remove_upload(_: Admin, name: str, file_name: str) -> Base:
    """Remove an uploaded file."""
    with database.transaction() as db:
        return store.remove_upload(db, name, file_name)


@router.post("/{name}/refresh", status_code=202)
def refresh_base(_: Admin, name: str) -> Base:
    """Have beat refresh the base now."""
    with database.transaction() as db:
        return store.request_refresh(db, name)


@router.delete("/{name}/missing")
def remove_missing(_: Admin, name: str) -> Base:
    """Remove the documents that a refresh has kept though their source lacks them."""
    with database.transaction() as db:
        return store.remove_missing(db, name)


@router.get("/{name}/documents")
def list_documents(
    _: Admin,
    name: str,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> list[store.Document]:
    """The files that are missing, then those that were skipped, then those that were read."""
    with database.connect() as db:
        return store.list_documents(db, name, limit, offset)


@router.get("/{name}/search")
def search_base(_: Admin, name: str, q: Annotated[str, Query(max_length=2000)]) -> list[Passage]:
    """The passages that a bot would be given for a question."""
    try:
        hits = look_up(name, q, patience=20).hits
    except BeingCopied as error:
        raise HTTPException(503, str(error)) from None
    return [Passage(**vars(hit.chunk), similarity=hit.similarity) for hit in hits]
