"""The tools that a bot can be given: for scripts, and as rows of the editor."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from botworker.core.bot import TOOL_FLAGS
from botworker.tools import catalog
from botworker.web.access import Admin
from botworker.web.pages import render

router = APIRouter()


class ToolDescription(BaseModel):
    name: str
    description: str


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
    return render(request, "bots/tools.html", sources=catalog.survey(), shown=shown or ())


def read_tools(values: dict[str, list[str]]) -> list[dict[str, Any]]:
    """The ticked rows of the form. Each checkbox has the tool's name as its value."""
    return [
        {"name": name} | {flag: name in values.get(f"tools.{flag}", ()) for flag in TOOL_FLAGS}
        for name in dict.fromkeys(name.strip() for name in values.get("tools", ()))
        if name
    ]
