"""Members whom a bot ignores: the page, and the same for scripts."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from botworker import database
from botworker.bots.store import list_bots
from botworker.core.errors import Invalid
from botworker.staff import blocks
from botworker.web.access import Staff
from botworker.web.pages import redirect, render

router = APIRouter(tags=["Blocks"])

Text = Annotated[str, Form()]


@router.get("/admin/api/blocks")
def list_blocks(_: Staff) -> list[blocks.Block]:
    """Every member whom a bot ignores."""
    with database.connect() as db:
        return blocks.list_blocks(db)


@router.put("/admin/api/blocks/{bot}/{member:path}", status_code=204)
def block(viewer: Staff, bot: str, member: str) -> None:
    """Have a bot ignore a member, given by username or as `PLATFORM:ID`."""
    with database.transaction() as db:
        blocks.set_blocked(db, bot, blocks.find_member(db, member), True, viewer.person)


@router.delete("/admin/api/blocks/{bot}/{member:path}", status_code=204)
def unblock(viewer: Staff, bot: str, member: str) -> None:
    """Have the bot answer that member again."""
    with database.transaction() as db:
        blocks.set_blocked(db, bot, blocks.find_member(db, member), False, viewer.person)


@router.get("/admin/blocks", include_in_schema=False)
def blocks_page(request: Request, _: Staff, bot: str = "", member: str = "") -> Response:
    return _page(request, typed={"bot": bot, "member": member})


@router.post("/admin/blocks", include_in_schema=False)
def change_by_form(
    request: Request, viewer: Staff, bot: Text, member: Text, is_blocked: Annotated[bool, Form()]
) -> Response:
    try:
        (block if is_blocked else unblock)(viewer, bot, member)
    except Invalid as error:
        typed = {"bot": bot, "member": member}
        return _page(request, status=422, problems=error.problems, typed=typed)
    done = f"@{bot} now ignores {member}." if is_blocked else f"@{bot} answers that member again."
    return redirect("/admin/blocks", done)


def _page(request: Request, **values: Any) -> Response:
    with database.connect() as db:
        values |= {"blocks": blocks.list_blocks(db)}
        values |= {"bots": [bot["username"] for bot in list_bots(db)]}
    return render(request, "admin/blocks.html", **values)
