"""Steps that misbehave, for the pipeline's tests."""

import threading
from pathlib import Path

from pydantic import BaseModel

from botworker import Middleware


class Append(Middleware):
    def handle(self, ctx, next):
        ctx.system_prompt += "<in>"
        next()
        ctx.response += "<out>"


class Crash(Middleware):
    def handle(self, ctx, next):
        ctx.system_prompt += "half done"
        raise ValueError("boom")


class CrashAfter(Middleware):
    def handle(self, ctx, next):
        next()
        ctx.response = "half done"
        raise ValueError("boom")


class Forget(Middleware):
    def handle(self, ctx, next):
        pass


class Twice(Middleware):
    def handle(self, ctx, next):
        next()
        next()


class CatchAll(Middleware):
    def handle(self, ctx, next):
        try:
            next()
        except Exception:
            ctx.response = "hidden"


class Withhold(Middleware):
    def handle(self, ctx, next):
        next()
        ctx.aborted = True


class NotAStep:
    def __init__(self, *_):
        raise AssertionError("must never be instantiated")


class Hang(Middleware):
    def handle(self, ctx, next):
        if ctx.incoming_message == "hang":
            threading.Event().wait()
        next()


class Blab(Middleware):
    class Config(BaseModel):
        api_key: str

    def handle(self, ctx, next):
        self.logger.info("calling", url=f"https://example.com/{self.config.api_key}")
        raise ValueError(f"{self.config.api_key} was refused")


class Censor(Middleware):
    def handle(self, ctx, next):
        ctx.incoming_message = ctx.incoming_message.replace("secret", "***")
        ctx.aborted = "drop" in ctx.incoming_message
        next()


class HangOnceAfterTheModel(Middleware):
    """Leaves a file behind to say that it has got that far."""

    class Config(BaseModel):
        marker: Path

    def handle(self, ctx, next):
        next()
        if not self.config.marker.exists():
            self.config.marker.touch()
            threading.Event().wait()
        ctx.response += "!"
