"""Having a bot post a text, for scripts."""

from uuid import uuid4

from fastapi import APIRouter
from pydantic import BaseModel, Field

from botworker import database
from botworker.activities import posts
from botworker.web.access import Admin
from botworker.web.admin.parameters import TurnId

router = APIRouter(prefix="/admin/api/posts", tags=["Posts"])


class NewPost(BaseModel, extra="forbid"):
    bot: str = Field(description="The bot's username.")
    place: str = Field(description="As in `discord:123`, `local:1` or `local:@alice`.")
    text: str
    key: str = Field(
        default_factory=lambda: uuid4().hex, description="The same key posts only once."
    )


@router.post("", status_code=202)
def create_post(_: Admin, new: NewPost) -> posts.Post:
    """Store a post, which goes out once. If the bot may not post there, this gives 409."""
    return posts.post(new.bot, new.place, new.text, key=new.key)


@router.get("/{turn_id}")
def get_post(_: Admin, turn_id: TurnId) -> posts.Post:
    """What has become of a post."""
    with database.connect() as db:
        return posts.get_post(db, turn_id)
