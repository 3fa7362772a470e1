"""The tools that a bot can be given: for scripts, and as rows of the editor."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from botworker import database
from botworker.bots.store import list_bots
from botworker.core.bot import TOOL_FLAGS, Approval, bot_in
from botworker.tools import catalog
from botworker.web.access import Admin
from botworker.web.pages import render

router = APIRouter()


class ToolDescription(BaseModel):
    name: str
    description: str
    approval: Approval = Field(description="Whose yes it needs, unless a bot says otherwise.")


class ToolSource(BaseModel):
    name: str
    kind: str = Field(description="`python` or `mcp`.")
    tools: list[ToolDescription]
    problem: str | None


@router.get("/admin/api/tools", tags=["Bots"])
def list_tools(_: Admin) -> list[ToolSource]:
    """Every tool. Each server in `mcp.json` is started and asked, which can take seconds."""
    return [ToolSource(**source.described()) for source in catalog.survey()]


@router.get("/admin/api/bot-editor/tools", include_in_schema=False)
def tool_rows(
    request: Request, _: Admin, shown: Annotated[list[str] | None, Query()] = None
) -> Response:
    """A piece of the page, without the tools that it has `shown` already."""
    sources, shown = catalog.survey(), shown or []
    with database.connect() as db:
        # Only a path that a saved bot has is imported, since a GET must not choose code to load.
        saved = [grant for bot in list_bots(db) for grant in bot_in(bot)[1].grants]
    by_path = {grant.name for grant in saved if ":" in grant.name and grant.name in shown}
    known = [*sources, *map(catalog.load, by_path)]
    rules = {tool.id: tool.approval for source in known for tool in source.tools}
    return render(request, "bots/tools.html", sources=sources, shown=shown, rules=rules)


def read_tools(values: dict[str, list[str]]) -> list[dict[str, Any]]:
    """The ticked rows of the form. Each checkbox has the tool's name as its value.

    The value of a row's approval is the rule, a space and the name.
    """
    chosen = (value.partition(" ") for value in values.get("tools.approval", ()))
    rules = {name: rule for rule, _, name in chosen}
    return [
        {"name": name, "approval": rules.get(name)}
        | {flag: name in values.get(f"tools.{flag}", ()) for flag in TOOL_FLAGS}
        for name in dict.fromkeys(name.strip() for name in values.get("tools", ()))
        if name
    ]
