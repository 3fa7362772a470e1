"""The part of `/admin/api/knowledge` that is for moderators too: gaps and saved answers."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from botworker import database
from botworker.knowledge import gap_groups
from botworker.knowledge.answers import store
from botworker.knowledge.answers.store import Changes, Credit, SavedAnswer, Words
from botworker.knowledge.bases.store import get_base
from botworker.knowledge.gap_sorting import sort_gaps
from botworker.staff import saving_handovers, teaching
from botworker.web.access import Staff
from botworker.web.pages import RowId

router = APIRouter(prefix="/admin/api/knowledge/{name}", tags=["Knowledge"])

GapId = Annotated[int, Path(ge=1, lt=2**63)]


class NewAnswer(Words):
    gap: int | None = Field(None, ge=1, lt=2**63, description="A group that the answer closes.")
    handover: int | None = Field(None, ge=1, lt=2**31, description="Where the words come from.")
    tell: bool = Field(False, description="Post the answer to those who asked in vain.")


class Told(BaseModel):
    told: int
    out_of_reach: int = Field(description="The bot may not post to them now. They go on waiting.")


@router.get("/unanswered")
def list_unanswered(viewer: Staff, name: str) -> list[gap_groups.Gap]:
    """The 100 largest groups of questions that bots could not answer."""
    with database.connect() as db:
        base = get_base(db, name).name
    sort_gaps(base, batches=2)  # Upkeep does the rest of a backlog.
    with database.connect() as db:
        return gap_groups.list_gaps(db, base, with_private=viewer.is_admin)


@router.delete("/unanswered/{gap_id}", status_code=204)
def dismiss_gap(viewer: Staff, name: str, gap_id: GapId) -> None:
    """Take a group off the list without an answer."""
    with database.transaction() as db:
        gap_groups.dismiss(db, name.lower(), gap_id, with_private=viewer.is_admin)


@router.get("/answers")
def list_answers(_: Staff, name: str) -> list[SavedAnswer]:
    """The saved answers, those that are up for review first."""
    with database.connect() as db:
        return store.list_answers(db, name)


@router.get("/answers.md", response_class=Response)
def export_answers(_: Staff, name: str) -> Response:
    """The saved answers as a Markdown page."""
    with database.connect() as db:
        page = store.as_markdown(db, name)
    as_file = {"Content-Disposition": 'attachment; filename="answers.md"'}
    return Response(page, headers=as_file, media_type="text/markdown")


@router.post("/answers", status_code=201)
def save_answer(viewer: Staff, name: str, new: NewAnswer) -> SavedAnswer:
    """Save an answer for everyone who asks. It replaces one to the same question."""
    words, credit = Words(question=new.question, answer=new.answer), Credit(viewer.person)
    with database.transaction() as db:
        if new.handover:
            credit = saving_handovers.credit_for(db, new.handover, words, viewer.person)
        saved = teaching.teach(db, name, words, credit, gap=new.gap, with_private=viewer.is_admin)
        if new.tell:
            teaching.tell_askers(db, saved)
        return store.get_answer(db, name, saved.id)


@router.put("/answers/{answer_id}")
def change_answer(_: Staff, name: str, answer_id: RowId, changes: Changes) -> SavedAnswer:
    """Change the given fields, and end the answer's review."""
    with database.transaction() as db:
        return teaching.revise(db, name, answer_id, changes)


@router.delete("/answers/{answer_id}", status_code=204)
def remove_answer(_: Staff, name: str, answer_id: RowId) -> None:
    """Remove a saved answer."""
    with database.transaction() as db:
        store.remove_answer(db, name, answer_id)


@router.post("/answers/{answer_id}/tell")
def tell_askers(_: Staff, name: str, answer_id: RowId) -> Told:
    """Post the answer to those who asked in vain, once, where they asked."""
    with database.transaction() as db:
        saved = store.get_answer(db, name, answer_id)
        told = teaching.tell_askers(db, saved)
    return Told(told=told, out_of_reach=max(saved.waiting - told, 0))
