"""botworker's own docs as pages, so that the starter bot's sources have somewhere to lead."""

from collections import Counter
from itertools import pairwise

from fastapi import APIRouter, Request, Response
from markdown_it import MarkdownIt

from botworker.core.errors import NotFound
from botworker.files.markdown import slug_of
from botworker.knowledge import own_docs
from botworker.web.access import Member
from botworker.web.pages import render

router = APIRouter(include_in_schema=False)


@router.get("/manual/{name:path}")
def manual_page(request: Request, _: Member, name: str) -> Response:
    if (file := own_docs.documents().get(name or "README.md")) is None:
        raise NotFound("The manual has no such page.")
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens, seen = markdown.parse(file.read_text(encoding="utf-8")), Counter[str]()
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            slug = slug_of(following.content)
            token.attrSet("id", f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
        if token.type == "table_open":
            token.attrSet("tabindex", "0")  # So that a keyboard can scroll a wide one.
        following.children = [one for one in following.children or () if one.type != "image"]
    html = markdown.renderer.render(tokens, markdown.options, {})
    return render(request, "manual.html", title=tokens[1].content, html=html)
