"""Adding a web page's text to the system prompt."""

from pydantic import Field

from botworker.core.context import BotContext
from botworker.core.errors import Invalid
from botworker.middleware.step import Middleware, Next
from botworker.middleware.steps.injection import InjectionConfig
from botworker.middleware.url_cache import cached_text
from botworker.network.fetching import FetchFailed, check_url, cut


class UrlPromptConfig(InjectionConfig):
    url: str = Field("", max_length=4000)
    ttl: float = Field(3600, ge=0, le=10**9)
    timeout: float = Field(5, gt=0, le=120)
    max_bytes: int = Field(0, ge=0)


class UrlPromptInjectorMiddleware(Middleware):
    Config = UrlPromptConfig
    config: UrlPromptConfig
    leaves_answer_alone = True
    varies_prompt = False

    @classmethod
    def check(cls, config: UrlPromptConfig) -> None:
        try:
            check_url(config.url.strip())
        except FetchFailed as error:
            raise Invalid({"url": str(error)}) from None

    def handle(self, ctx: BotContext, next: Next) -> None:
        config = self.config
        try:
            if not config.url.strip():  # A board saves a step whose config was left empty.
                raise FetchFailed("the step has no url")
            page = cached_text(config.url.strip(), config.ttl, config.timeout)
        except FetchFailed as error:
            self.logger.warning("fetch_failed", cause=str(error))
        else:
            if page.problem:
                self.logger.warning(page.source, cause=page.problem)
            else:
                self.logger.debug(page.source, bytes=len(page.text.encode()))
            config.inject(ctx, cut(page.text, config.max_bytes) if config.max_bytes else page.text)
        next()
