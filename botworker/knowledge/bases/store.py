"""Creating, reading and changing knowledge bases. Every operator interface goes through here."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import Connection, text

from botworker.core.bot import BlankAsNone
from botworker.core.errors import Invalid, NotFound
from botworker.knowledge.bases.locations import check_location
from botworker.knowledge.bases.models import AUTO, ModelChoice, Payer, columns_for, shown_as
from botworker.knowledge.embedding import MODEL
from config.models import lowered

Kind = Literal["folder", "git", "website", "uploads"]
Hours = Annotated[int, Field(ge=0, le=8760, description="Between refreshes. 0 is only on request.")]

MAX_UPLOADS = 2000
PRUNE_ADVICE = "If what is missing is gone for good, run `botworker knowledge prune {}`."


class NewBase(BaseModel, extra="forbid"):
    name: Annotated[str, BeforeValidator(lowered)]
    model: ModelChoice = AUTO
    paid_by: Payer = None
    refresh_hours: Hours = 24


class BaseChanges(BaseModel, extra="forbid"):
    model: ModelChoice | None = None
    paid_by: Payer = None
    refresh_hours: Hours | None = None


class NewSource(BaseModel, extra="forbid"):
    kind: Literal["folder", "git", "website"]
    location: str = Field(
        max_length=500, description="A path, or a URL. Git takes `#BRANCH:FOLDER`."
    )
    base_url: Annotated[Annotated[str, Field(max_length=500)] | None, BlankAsNone] = Field(
        None, description="Where the files are published. It may hold `{page}` or `{path}`."
    )


class Source(BaseModel):
    id: int
    kind: Kind
    location: str
    base_url: str | None
    problem: str | None


class Base(BaseModel):
    id: int
    name: str
    model: str = Field(description="The one in use.")
    is_model_automatic: bool = Field(description="It follows the language of the documents.")
    paid_by: str | None = Field(description="The bot that pays for a provider's embeddings.")
    refresh_hours: int
    state: Literal["empty", "waiting", "refreshing", "ready", "failed"]
    progress: str | None
    refreshed_at: datetime | None
    next_refresh_at: datetime | None
    problem: str | None
    documents: int
    chunks: int
    skipped: int
    missing: int = Field(description="Documents that are kept though their source lacks them.")
    sources: list[Source]


class Document(BaseModel):
    source_id: int
    name: str
    url: str | None
    chunks: int
    skipped_because: str | None
    missing_because: str | None
    left_out: str | None


_OF_BASE = """FROM botworker.knowledge_documents d
    JOIN botworker.knowledge_sources s ON s.id = d.source_id"""
_BASES = f"""
    SELECT b.*, due_at AS next_refresh_at, totals.*, CASE
            WHEN lease_until > now() THEN 'refreshing' WHEN due_at <= now() THEN 'waiting'
            WHEN problem IS NOT NULL THEN 'failed' WHEN totals.chunks = 0 THEN 'empty' ELSE 'ready'
        END AS state,
        ARRAY(SELECT to_json(s) FROM botworker.knowledge_sources s WHERE base_id = b.id ORDER BY id)
            AS sources,
        (SELECT username FROM ai_bots bot JOIN users u ON u.id = user_id WHERE bot.id = b.paid_by)
            AS payer
    FROM botworker.knowledge_bases b, LATERAL (
        SELECT count(*) - count(skipped_because) AS documents, count(skipped_because) AS skipped,
            coalesce(sum(chunk_count), 0) AS chunks, count(missing_because) AS missing
        {_OF_BASE} WHERE s.base_id = b.id
    ) totals
"""
_DOCUMENTS = text(f"""
    SELECT source_id, d.name, url, chunk_count AS chunks, skipped_because, missing_because, left_out
    {_OF_BASE} WHERE s.base_id = :id
    ORDER BY missing_because IS NULL, skipped_because IS NULL, left_out IS NULL, source_id, d.name
    LIMIT :limit OFFSET :offset
""")
_ADD_BASE = text(f"""
    INSERT INTO botworker.knowledge_bases (name, model, is_model_automatic, paid_by, refresh_hours)
    VALUES (:name, coalesce(:model, '{MODEL}'), :is_model_automatic, :paid_by, :refresh_hours)
    ON CONFLICT DO NOTHING
""")
# A refresh that is running loses its token, since what it has embedded may be of no use now.
_CHANGE = text("""
    UPDATE botworker.knowledge_bases
    SET model = coalesce(:model, model), paid_by = coalesce(:paid_by, paid_by),
        is_model_automatic = coalesce(:is_model_automatic, is_model_automatic),
        refresh_hours = coalesce(:refresh_hours, refresh_hours), token = NULL, lease_until = NULL
    WHERE id = :id
""")
_ADD_SOURCE = text("""
    INSERT INTO botworker.knowledge_sources (base_id, kind, location, base_url)
    VALUES (:id, :kind, :location, :base_url)
    ON CONFLICT (base_id, kind, location) DO UPDATE SET base_url = excluded.base_url RETURNING id
""")
_UPLOAD = text(f"""
    INSERT INTO botworker.knowledge_uploads SELECT :source_id, :name, :content
    WHERE (SELECT count(*) FROM botworker.knowledge_uploads
           WHERE source_id = :source_id AND name <> :name) < {MAX_UPLOADS}
    ON CONFLICT (source_id, name) DO UPDATE SET content = excluded.content
""")
_REMOVE_MISSING = text("""
    DELETE FROM botworker.knowledge_documents WHERE missing_because IS NOT NULL
        AND source_id IN (SELECT id FROM botworker.knowledge_sources WHERE base_id = :id)
""")
_REMOVE_UPLOAD = text("""
    DELETE FROM botworker.knowledge_uploads WHERE name = :name
        AND source_id IN (SELECT id FROM botworker.knowledge_sources WHERE base_id = :id)
""")


def list_bases(db: Connection) -> list[Base]:
    return [_base(row) for row in db.execute(text(f"{_BASES} ORDER BY name")).mappings()]


def base_names(db: Connection) -> list[str]:
    return list(db.scalars(text("SELECT name FROM botworker.knowledge_bases ORDER BY name")))


def get_base(db: Connection, name: str) -> Base:
    if row := db.execute(text(f"{_BASES} WHERE name = lower(:n)"), {"n": name}).mappings().first():
        return _base(row)
    raise NotFound(f"There is no knowledge base named {name!r}.")


def list_documents(db: Connection, name: str, limit: int, offset: int = 0) -> list[Document]:
    """The missing ones first, then the skipped."""
    values = {"id": get_base(db, name).id, "limit": limit, "offset": offset}
    return [Document(**row) for row in db.execute(_DOCUMENTS, values).mappings()]


def create_base(db: Connection, new: NewBase) -> Base:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,49}", new.name):
        raise Invalid({"name": "use up to 50 letters, digits, - and _"})
    chosen = columns_for(db, new.name, new.model, new.paid_by)
    if not db.execute(_ADD_BASE, vars(new) | chosen).rowcount:
        raise Invalid({"name": f"there is already a knowledge base named {new.name!r}"})
    return get_base(db, new.name)


def change_base(db: Connection, name: str, changes: BaseChanges) -> Base:
    base = get_base(db, name)
    chosen = columns_for(db, base.name, changes.model, changes.paid_by, bool(base.paid_by))
    db.execute(_CHANGE, vars(changes) | chosen | {"id": base.id})
    return request_refresh(db, name)


def delete_base(db: Connection, name: str) -> None:
    base = get_base(db, name)
    db.execute(text("DELETE FROM botworker.knowledge_bases WHERE id = :id"), vars(base))
    for table in ("knowledge_gaps", "knowledge_citations"):
        db.execute(text(f"DELETE FROM botworker.{table} WHERE base = :name"), vars(base))


def add_source(db: Connection, name: str, new: NewSource) -> Base:
    """Adding the same one again changes its base URL."""
    location = check_location(new.kind, new.location.strip(), new.base_url)
    db.execute(_ADD_SOURCE, vars(new) | {"id": get_base(db, name).id, "location": location})
    return request_refresh(db, name)


def remove_source(db: Connection, name: str, source_id: int) -> Base:
    """Its documents are out of the base at once."""
    values = {"id": get_base(db, name).id, "source": source_id}
    delete = "DELETE FROM botworker.knowledge_sources WHERE base_id = :id AND id = :source"
    if not db.execute(text(delete), values).rowcount:
        raise NotFound(f"{name} has no source {source_id}.")
    return _after_removal(db, name)


def remove_missing(db: Connection, name: str) -> Base:
    """The operator's yes to a removal that a refresh held back. It takes effect at once."""
    if not db.execute(_REMOVE_MISSING, {"id": get_base(db, name).id}).rowcount:
        raise NotFound(f"{name} has no missing documents.")
    return _after_removal(db, name)


def _after_removal(db: Connection, name: str) -> Base:
    renew = "UPDATE botworker.knowledge_bases SET version = gen_random_uuid()"
    db.execute(text(f"{renew} WHERE name = lower(:name) AND version IS NOT NULL"), {"name": name})
    return change_base(db, name, BaseChanges())


def upload(db: Connection, name: str, file_name: str, content: bytes) -> Base:
    """A file with the same name is replaced. It is read at the next refresh."""
    source = {"id": get_base(db, name).id, "kind": "uploads", "location": "", "base_url": None}
    values = {"source_id": db.scalar(_ADD_SOURCE, source), "name": file_name, "content": content}
    if not db.execute(_UPLOAD, values).rowcount:
        raise Invalid({"file": f"a base can hold {MAX_UPLOADS:,} uploads"})
    return request_refresh(db, name)


def remove_upload(db: Connection, name: str, file_name: str) -> Base:
    if not db.execute(_REMOVE_UPLOAD, {"id": get_base(db, name).id, "name": file_name}).rowcount:
        raise NotFound(f"{name} has no upload named {file_name!r}.")
    return request_refresh(db, name)


def request_refresh(db: Connection, name: str) -> Base:
    update = "UPDATE botworker.knowledge_bases SET due_at = now() WHERE name = lower(:name)"
    db.execute(text(update), {"name": name})
    return get_base(db, name)


def _base(row: Any) -> Base:
    is_running = row["state"] == "refreshing"
    shown = {"model": shown_as(row["model"]), "paid_by": row["payer"]}
    shown["progress"] = row["progress"] if is_running else None
    return Base.model_validate(dict(row) | shown)
