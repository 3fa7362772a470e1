"""For the authors of middleware steps and tools: run one with no database, worker or model."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import uuid4

from botworker.core.bot import Bot
from botworker.core.context import BotContext
from botworker.core.stored_config import parse_config
from botworker.middleware.step import Middleware
from botworker.middleware.trace import StepTrace
from botworker.tools.python import entry_for
from botworker.tools.tool import Tool, ToolContext

__all__ = ["StepResult", "run_step", "run_tool"]

_BOT = Bot(1, 1, "bot", "Bot", None, "", None, None, Decimal(1), 10, is_active=True)


@dataclass(frozen=True)
class StepResult:
    ctx: BotContext
    called_model: bool
    notes: list[str]
    """What the step logged."""

    @property
    def reply(self) -> str | None:
        """What the bot would post."""
        return None if self.ctx.aborted else self.ctx.response


def run_step(
    step: type[Middleware],
    message: str,
    config: dict[str, Any] | None = None,
    *,
    model_reply: str = "The model's reply.",
    **context: Any,
) -> StepResult:
    """Run a step on a DM. Other keywords set fields of the context. Its errors are raised."""
    defaults: dict[str, Any] = {"system_prompt": "", "bot": _BOT}
    defaults |= {"from_user_id": 2, "from_username": "user"}
    defaults |= {"to_user_id": None if context.get("room_id") else _BOT.user_id}
    ctx = BotContext(incoming_message=message, **defaults | context)
    trace, called_model = StepTrace(step.__name__), False

    def model() -> None:
        nonlocal called_model
        if ctx.response is None and not ctx.aborted:
            ctx.response, called_model = model_reply, True

    step(parse_config(step.Config, config), trace.logger(config)).handle(ctx, model)
    return StepResult(ctx, called_model, trace.notes)


def run_tool(tool: type[Tool], arguments: dict[str, Any] | None = None, **context: Any) -> str:
    """Call a tool as a model would in a member's DM, and return the text that the model gets.

    Other keywords set fields of the context. Bad arguments raise `ToolError`, as the tool can.
    """
    defaults: dict[str, Any] = {"bot": _BOT, "person": "local:2", "username": "user"}
    defaults |= {"is_dm": True, "idempotency_key": uuid4().hex}
    run = entry_for(tool.__name__, tool(), tool.__name__).prepare(arguments or {})
    return run(ToolContext(**defaults | context))
