"""Adds the passages that bear on the message to the system prompt, and cites them in the reply."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from pydantic import Field

from botworker import database
from botworker.core.bot import Bot
from botworker.core.chat import ONLY_FILES
from botworker.core.context import BotContext
from botworker.core.errors import BotworkerError, NotFound
from botworker.core.language import tr
from botworker.core.mentions import without_mentions_of
from botworker.core.text import as_name
from botworker.core.turn import Wait
from botworker.files.paths import permitted_path
from botworker.knowledge import own_docs
from botworker.knowledge.answers.store import list_answers
from botworker.knowledge.bases import store
from botworker.knowledge.bases.locations import check_base_url, published_at
from botworker.knowledge.bases.lookup import BeingCopied, look_up
from botworker.knowledge.bases.upload_links import Readers
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.citations import as_cited, drawn_on, with_sources, without_sources
from botworker.knowledge.conversation import is_small_talk
from botworker.knowledge.index import Index, shared_index
from botworker.knowledge.quoting import (
    NOTHING_TO_QUOTE,
    as_own_words,
    as_quotation,
    widened,
    without_quotations,
)
from botworker.knowledge.search import MIN_SIMILARITY, Found, search
from botworker.middleware.step import Middleware, Next
from botworker.middleware.steps.injection import InjectionConfig
from botworker.providers.selection import default_provider
from config.settings import model_settings, public_url

MAX_TOP_K = 50
# A model on a CPU takes about five seconds to read each passage.
LOCAL_TOP_K = 2
COPY_WAIT_SECONDS = 2
INTRODUCTION = "Passages from the knowledge base, each after its source:"
HOW_TO_CITE = (
    "Mark what you take from a passage with its number, as in [1]. Write no list of sources. "
    "If the passages do not answer the question, begin by saying so, and mark none."
)
SAVED_ANSWERS_WIN = (
    "A saved answer was checked by the team to add to the documents or correct them. Where it "
    "and another passage disagree, go by the saved answer."
)
NOTHING_FITS = (
    "Nothing in the knowledge base fits this message. If it asks about what the knowledge base "
    "is for, say that the documentation does not cover it, and do not guess."
)
UNAVAILABLE = "The knowledge base cannot be read just now. If you would need it, say so."


class RagPromptConfig(InjectionConfig):
    base: str = Field("", title="Knowledge base", description="If empty, the index file is used.")
    db_path: str = Field(
        "tools/support-bot/binkterm_knowledge.db", min_length=1, title="Index file"
    )
    base_url: str = Field("", description="For an index file: where its documents are published.")
    script_path: str = ""
    """Accepted for BinktermPHP's configs, and never run."""
    top_k: int = Field(4, ge=1, le=MAX_TOP_K, title="Passages")
    min_similarity: float = Field(MIN_SIMILARITY, ge=-1, le=1)
    citations: bool = Field(True, title="List the sources under an answer")
    quote: Literal["never", "with_local_model", "always"] = Field(
        "never", title="Reply with the passage itself", description="No model is then called."
    )


class RagPromptInjectorMiddleware(Middleware):
    Config = RagPromptConfig
    config: RagPromptConfig
    leaves_answer_alone = True  # It only adds lines below it.

    @classmethod
    def check(cls, config: RagPromptConfig) -> None:
        check_base_url(config.base_url)
        if config.db_path != own_docs.NAME and not config.base:
            permitted_path("db_path", config.db_path)

    @classmethod
    def problems(cls, config: RagPromptConfig) -> list[str]:
        if config.base:
            with suppress(NotFound), database.connect_for_upkeep() as db:
                base = store.get_base(db, config.base)
                is_usable = base.chunks or base.state in ("waiting", "refreshing")
                is_usable = is_usable or bool(list_answers(db, base.name))
                return [] if is_usable else [f"the knowledge base {base.name} has no content"]
            return [f"there is no knowledge base {config.base}, so the bot answers without it"]
        if config.db_path == own_docs.NAME or permitted_path("db_path", config.db_path).is_file():
            return []
        return [f"the knowledge index {config.db_path} is missing, so the bot answers without it"]

    def handle(self, ctx: BotContext, next: Next) -> None:
        question, passages = without_mentions_of(ctx.incoming_message, ctx.bot.username), []
        try:
            if question.strip() and question != ONLY_FILES:
                passages = self._passages(ctx, question)
                ctx.searched[self._base] = question
                ctx.found.extend(as_cited(self._base, passages))
                self._tell_the_model(ctx, question, passages)
                if self._quotes(ctx) and (passages or not is_small_talk(question)):
                    ctx.response = as_quotation(passages) if passages else tr(NOTHING_TO_QUOTE)
                    ctx.cited.extend(as_cited(self._base, passages[:1]))
                    return
        except (BotworkerError, OSError) as error:
            is_missing = isinstance(error, NotFound)
            self.logger.warning(
                f"index_{'missing' if is_missing else 'unusable'}", cause=str(error)
            )
            self.config.inject(ctx, UNAVAILABLE if self.config.base else "")
        if self.config.quote != "never":
            ctx.conversation_history = without_quotations(ctx.conversation_history)
        for said in ctx.conversation_history:
            if said["role"] == "assistant":
                said["content"] = without_sources(said["content"])
        next()
        if not (passages and ctx.response):
            return
        ctx.cited.extend(as_cited(self._base, drawn_on(ctx.response, passages, question)))
        if self._would_quote(ctx):
            ctx.response = as_own_words(ctx.response, passages)
        elif self.config.citations:
            ctx.response = with_sources(ctx.response, passages, question)

    @property
    def _base(self) -> str:
        return self.config.base.lower() or self.config.db_path

    def _quotes(self, ctx: BotContext) -> bool:
        return self._would_quote(ctx) and not ctx.needs_care

    def _would_quote(self, ctx: BotContext) -> bool:
        when = self.config.quote
        return when == "always" or (when == "with_local_model" and _is_local(ctx.bot))

    def _tell_the_model(self, ctx: BotContext, question: str, passages: list[Chunk]) -> None:
        if passages:
            # A small model spends its few words on the numbers. Its sources are found without them.
            how = [HOW_TO_CITE] if self.config.citations and not _is_local(ctx.bot) else []
            how += [SAVED_ANSWERS_WIN] if any(one.is_saved_answer for one in passages) else []
            shown = (f"[{n}] [{one.label}]\n{one.content}" for n, one in enumerate(passages, 1))
            self.config.inject(ctx, "\n\n".join([*how, INTRODUCTION, *shown]))
            return
        self.logger.debug("nothing_relevant")
        if not is_small_talk(question):
            self.config.inject(ctx, NOTHING_FITS)

    def _passages(self, ctx: BotContext, question: str) -> list[Chunk]:
        config = self.config
        is_slow = _is_local(ctx.bot) and not self._quotes(ctx)
        is_few = is_slow and "top_k" not in config.model_fields_set
        top_k = LOCAL_TOP_K if is_few else config.top_k
        found = (self._in_base if config.base else self._in_file)(ctx, question, top_k)
        if found.warning:
            self.logger.warning("searched_without_model", cause=found.warning)
        for hit in found.hits:
            similarity = hit.similarity and round(hit.similarity, 2)
            self.logger.debug(
                "hit", source=hit.chunk.label, similarity=similarity, by="+".join(hit.found_by)
            )
        return [self._linked(hit.chunk) for hit in found.hits]

    def _in_base(self, ctx: BotContext, question: str, top_k: int) -> Found:
        try:
            return look_up(
                self.config.base,
                question,
                top_k,
                self.config.min_similarity,
                earlier=_asked(ctx),
                patience=COPY_WAIT_SECONDS,
                readers=Readers(ctx.bot.id, ctx.is_in_local_chat),
                widens=self._quotes(ctx),
            )
        except BeingCopied:
            raise Wait(f"this worker is copying the knowledge base {self.config.base}", 2) from None

    def _in_file(self, ctx: BotContext, question: str, top_k: int) -> Found:
        index = self._index()
        found = search(index, question, top_k, self.config.min_similarity, earlier=_asked(ctx))
        if found.hits and self._quotes(ctx):
            found.hits[0] = replace(found.hits[0], chunk=widened(index, found.hits[0]))
        return found

    def _linked(self, chunk: Chunk) -> Chunk:
        own = f"{public_url()}/manual" if self.config.db_path == own_docs.NAME else None
        page = None if self.config.base else published_at(self.config.base_url or own, chunk.source)
        return replace(chunk, link=page + chunk.link) if page else chunk

    def _index(self) -> Index:
        if self.config.db_path != own_docs.NAME:
            return shared_index(permitted_path("db_path", self.config.db_path))
        if path := own_docs.ready_index():
            return shared_index(path)
        raise Wait("the index of the docs is being built", 1)


def _is_local(bot: Bot) -> bool:
    return (bot.provider or default_provider(model_settings())) == "local"


def _asked(ctx: BotContext) -> list[str]:
    """What this member said before. In a room, each line of the history names its speaker."""
    said = [one["content"] for one in ctx.conversation_history if one["role"] == "user"]
    if ctx.room_id is not None:
        lines, said, speaker = said, [], f"{as_name(ctx.from_username or '')}: "
        for line in (line for line in lines if line.startswith(speaker)):
            with suppress(ValueError):
                said.append(str(json.loads(line.removeprefix(speaker))))
    return [without_mentions_of(message, ctx.bot.username) for message in said]
