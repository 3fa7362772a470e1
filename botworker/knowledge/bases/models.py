"""The operator's choice of a base's embedding model, and of who pays for it."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from sqlalchemy import Connection, text

from botworker.core.bot import BlankAsNone
from botworker.core.errors import Invalid
from botworker.knowledge.embedding import MODELS, Hosted
from botworker.providers.selection import NoModel, select_embedding_model, workers_settings

AUTO = "auto"

_BOT = text("""
    SELECT b.id FROM ai_bots b JOIN users u ON u.id = b.user_id
    WHERE lower(u.username) = lower(:name)
""")


def _checked(written: str) -> str:
    provider, slash, name = written.strip().partition("/")
    choice = provider.lower() + slash + name
    if choice not in (AUTO, *MODELS) and not re.fullmatch(r"\w{1,50}/[!-~]{1,150}", choice):
        raise ValueError("use auto, english, multilingual or PROVIDER/MODEL")
    return choice


ModelChoice = Annotated[
    str,
    AfterValidator(_checked),
    Field(description="`auto`, `english`, `multilingual` or `PROVIDER/MODEL`."),
]
Payer = Annotated[
    Annotated[str, Field(max_length=100)] | None,
    BlankAsNone,
    Field(description="The username of the bot that pays for a provider's embeddings."),
]


def columns_for(
    db: Connection, base: str, choice: str | None, payer: str | None, has_payer: bool = False
) -> dict[str, Any]:
    """What to store. None leaves a column as it is."""
    bot_id = db.scalar(_BOT, {"name": payer}) if payer else None
    if payer and bot_id is None:
        raise Invalid({"paid_by": f"there is no bot named {payer!r}"})
    model = MODELS.get(choice or "")
    if choice and "/" in choice:
        provider, _, name = choice.partition("/")
        try:
            select_embedding_model(provider, name, workers_settings(db))
        except NoModel as error:
            raise Invalid({"model": str(error)}) from None
        if not (payer or has_payer):
            raise Invalid({"paid_by": "name the bot whose budget pays for the embeddings"})
        model = str(Hosted(provider, name, base))
    is_automatic = None if choice is None else choice == AUTO
    return {"model": model, "is_model_automatic": is_automatic, "paid_by": bot_id}


def shown_as(model: str) -> str:
    if hosted := Hosted.named(model):
        return hosted.choice
    return next((short for short, name in MODELS.items() if name == model), model)
