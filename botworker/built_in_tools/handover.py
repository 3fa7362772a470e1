"""The built-in tool `handover`, with which a bot calls for a person."""

import math

from pydantic import BaseModel, Field

from botworker import database
from botworker.staff.handovers import calling
from botworker.tools.tool import Tool, ToolContext
from config.settings import settings


class Handover(Tool):
    description = (
        "Call a person from the site's team into this conversation, when the user asks for one "
        "or you cannot help. After your next reply you stay silent until they hand it back."
    )
    repeatable = True

    class Arguments(BaseModel):
        reason: str = Field(max_length=1000, description="What the user needs, in a sentence.")

    def is_offered(self, context: ToolContext) -> bool:
        return bool(context.turn and calling.way_back(context.turn))

    @database.retried
    def run(self, arguments: Arguments, context: ToolContext) -> str:
        if context.is_trial or context.turn is None:
            return "This is a trial, so nobody was called."
        with database.transaction() as db:
            calling.call(db, context.turn, arguments.reason)
        minutes = math.ceil(settings().handover_seconds / 60)
        return (
            "The team has been called. Tell the user so, that you cannot say when someone will "
            f"answer, and that you will stay quiet here for up to {minutes} minutes."
        )
