"""The API's description, as OpenAPI and as a page."""

from collections import defaultdict
from typing import Any

from fastapi import APIRouter, Request, Response

from botworker.web.access import Member
from botworker.web.pages import render

router = APIRouter(include_in_schema=False)


@router.get("/openapi.json")
def description(request: Request, _: Member) -> Any:
    return request.app.openapi()


@router.get("/docs")
def page(request: Request, _: Member) -> Response:
    spec, groups = request.app.openapi(), defaultdict(list)
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            groups[operation.get("tags", ["Other"])[0]].append((method.upper(), path, operation))
    schemas = spec.get("components", {}).get("schemas", {})
    return render(request, "reference.html", groups=groups, schemas=schemas)
