"""Adds the passages of an index that bear on the message to the system prompt."""

from pathlib import Path

from pydantic import Field

from botworker.core.bot import Bot
from botworker.core.context import BotContext
from botworker.core.errors import BotworkerError, NotFound
from botworker.core.mentions import without_mentions_of
from botworker.core.turn import Postponed
from botworker.knowledge import own_docs
from botworker.knowledge.index import shared_index
from botworker.knowledge.search import MIN_SIMILARITY, search
from botworker.middleware.paths import permitted_path
from botworker.middleware.step import Middleware, Next
from botworker.middleware.steps.injection import InjectionConfig
from botworker.providers.selection import default_provider
from config.settings import model_settings

MAX_TOP_K = 50
# A model on a CPU takes about five seconds to read each passage.
LOCAL_TOP_K = 2
INTRODUCTION = "Passages from the knowledge base, each after its source:"


class RagPromptConfig(InjectionConfig):
    db_path: str = Field("tools/support-bot/binkterm_knowledge.db", min_length=1)
    script_path: str = ""
    """Accepted for BinktermPHP's configs, and never run."""
    top_k: int = Field(4, ge=1, le=MAX_TOP_K)
    min_similarity: float = Field(MIN_SIMILARITY, ge=-1, le=1)


class RagPromptInjectorMiddleware(Middleware):
    Config = RagPromptConfig
    config: RagPromptConfig
    leaves_answer_alone = True

    @classmethod
    def check(cls, config: RagPromptConfig) -> None:
        if config.db_path != own_docs.NAME:
            permitted_path("db_path", config.db_path)

    @classmethod
    def problems(cls, config: RagPromptConfig) -> list[str]:
        if config.db_path == own_docs.NAME or permitted_path("db_path", config.db_path).is_file():
            return []
        return [f"the knowledge index {config.db_path} is missing, so the bot answers without it"]

    def handle(self, ctx: BotContext, next: Next) -> None:
        question = without_mentions_of(ctx.incoming_message, ctx.bot.username)
        try:
            if passages := self._passages(question, self._top_k(ctx.bot)):
                self.config.inject(ctx, "\n\n".join([INTRODUCTION, *passages]))
        except NotFound:
            self.logger.debug("index_missing", db_path=self.config.db_path)
        except (BotworkerError, OSError) as error:
            self.logger.warning("index_unusable", cause=str(error))
        next()

    def _top_k(self, bot: Bot) -> int:
        is_local = (bot.provider or default_provider(model_settings())) == "local"
        is_chosen = "top_k" in self.config.model_fields_set
        return LOCAL_TOP_K if is_local and not is_chosen else self.config.top_k

    def _passages(self, question: str, top_k: int) -> list[str]:
        index = shared_index(self._path())
        found = search(index, question, top_k, self.config.min_similarity)
        if found.warning:
            self.logger.warning("searched_without_model", cause=found.warning)
        if not found.hits:
            self.logger.debug("nothing_relevant")
        for hit in found.hits:
            similarity = hit.similarity and round(hit.similarity, 2)
            self.logger.debug(
                "hit", source=hit.chunk.label, similarity=similarity, by="+".join(hit.found_by)
            )
        return [f"[{hit.chunk.label}]\n{hit.chunk.content}" for hit in found.hits]

    def _path(self) -> Path:
        if self.config.db_path == own_docs.NAME:
            if path := own_docs.ready_index():
                return path
            raise Postponed("the index of the docs is being built", 1)
        return permitted_path("db_path", self.config.db_path)
