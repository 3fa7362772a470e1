"""How much waits for a moderator."""

from fastapi import APIRouter

from botworker.web import navigation
from botworker.web.access import Staff

router = APIRouter(tags=["Monitoring"])


@router.get("/admin/api/open")
def count_open(viewer: Staff) -> dict[str, int]:
    """How many things wait for a person, by the path of the page that lists them."""
    return navigation.count_open(viewer.role)
