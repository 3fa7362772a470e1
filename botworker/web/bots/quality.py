"""Making a bot better: its ratings, its versions and its test questions."""

from fastapi import APIRouter, Request, Response

from botworker import database
from botworker.bots import store, versions
from botworker.insights import ratings
from botworker.operations import questions
from botworker.web.access import Admin
from botworker.web.admin.parameters import TurnId
from botworker.web.pages import RowId, render

router = APIRouter(tags=["Bots"])

_BOT = "/admin/api/ai-bots/{bot_id}"


@router.get(f"{_BOT}/versions")
def list_versions(_: Admin, bot_id: RowId) -> list[versions.Version]:
    """The latest 50, the newest first, each with its ratings."""
    with database.connect() as db:
        return versions.list_versions(db, store.bot_with_id(db, bot_id))


@router.post(f"{_BOT}/versions/{{number}}/restore", status_code=204)
def restore_version(
    viewer: Admin, bot_id: RowId, number: RowId, version: str | None = None
) -> None:
    """Make the bot as it was in that version. This is saved as a new one.

    Send the bot's `version` to get 409 if it has changed since you read it.
    """
    with database.transaction() as db:
        versions.sign_as(db, f"{viewer.username}, going back to version {number}")
        versions.roll_back(db, store.bot_with_id(db, bot_id), number, version)


@router.get(f"{_BOT}/poor-answers")
def list_poor_answers(_: Admin, bot_id: RowId) -> list[ratings.PoorAnswer]:
    """The latest 50 that members have rated down."""
    with database.connect() as db:
        return ratings.poorly_rated(db, bot_id)


@router.post(f"{_BOT}/poor-answers/{{id}}/test", status_code=204)
def keep_poor_answer_as_test(
    _: Admin, bot_id: RowId, id: RowId, expected: questions.Expectations
) -> None:
    """Keep the question of an answer that was rated down as a test question."""
    with database.transaction() as db:
        questions.keep_poorly_rated(db, bot_id, id, expected)


@router.get(f"{_BOT}/tests")
def list_tests(_: Admin, bot_id: RowId) -> list[questions.Question]:
    """The bot's test questions."""
    with database.connect() as db:
        return questions.list_questions(db, bot_id)


@router.post(f"{_BOT}/tests", status_code=204)
def add_test(_: Admin, bot_id: RowId, new: questions.NewQuestion) -> None:
    """Add a test question. A bot can have 100."""
    with database.transaction() as db:
        questions.add_question(db, store.bot_with_id(db, bot_id)["id"], new)


@router.delete(f"{_BOT}/tests/{{id}}", status_code=204)
def remove_test(_: Admin, bot_id: RowId, id: RowId) -> None:
    """Remove a test question."""
    with database.connect() as db:
        questions.remove_question(db, bot_id, id)


@router.post("/admin/api/turns/{turn_id}/test", status_code=204)
def keep_turn_as_test(_: Admin, turn_id: TurnId, expected: questions.Expectations) -> None:
    """Keep a turn's message as a test question of its bot."""
    with database.transaction() as db:
        questions.keep_turn(db, turn_id, expected)


@router.get("/admin/bots/{bot_id}/versions/{number}", include_in_schema=False)
def going_back_page(request: Request, _: Admin, bot_id: RowId, number: RowId) -> Response:
    with database.connect() as db:
        bot = store.bot_with_id(db, bot_id)
        change = versions.difference(db, bot, versions.as_it_was(db, bot, number))
    return render(
        request,
        "bots/going_back.html",
        bot=bot,
        number=number,
        change=change,
        version=store.version_of(bot),
    )


@router.get("/admin/bots/{bot_id}/quality", include_in_schema=False)
def quality_page(request: Request, viewer: Admin, bot_id: RowId) -> Response:
    with database.connect() as db:
        bot, rate = store.bot_with_id(db, bot_id), ratings.rates_by_bot(db).get(bot_id, (0, 0))
    return render(
        request,
        "bots/quality.html",
        bot=bot,
        rate=rate,
        versions=list_versions(viewer, bot_id),
        poor=list_poor_answers(viewer, bot_id),
        tests=list_tests(viewer, bot_id),
    )
