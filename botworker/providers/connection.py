"""What every provider's client does alike: streams, the limits of time and size, and errors."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any, ClassVar

import httpx2
from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from botworker.core.message import Prompt
from botworker.core.text import explanation
from botworker.network.deadline import BoundedClient, TooLarge
from botworker.providers.completion import Completion, ProviderError, Stop
from botworker.providers.failures import failure_in
from botworker.providers.selection import Model
from botworker.providers.streams import event_data_in, in_batches, lines_in

CONNECT_SECONDS = 5
# A response may have this many bytes, or more if the output limit is very high.
MAX_BODY_BYTES = 1_000_000
BODY_BYTES_PER_TOKEN = 32
STREAM_BYTES_PER_TOKEN = 900  # Each token comes in an envelope of its own.

Body = dict[str, Any]
OnText = Callable[[str], None]
"""Is given each new piece of the answer's text."""

DONE: Body = {"type": "done"}
"""The event that stands for a stream's `[DONE]`."""

_STREAMS = ("text/event-stream", "application/x-ndjson")
_NOT_A_COMPLETION = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def _none_if_invalid(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


# For usage: a paid answer is worth posting even if its token counts are unreadable.
NoneIfInvalid = WrapValidator(_none_if_invalid)


class Connection(ABC):
    """One SDK client, used by one thread at a time. The SDK's own retries are off."""

    status_error: ClassVar[Any]
    connection_error: ClassVar[type[Exception]]

    def __init__(self, model: Model) -> None:
        self.http = BoundedClient()

    @abstractmethod
    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response:
        """Returns once the headers are in, with the body unread."""

    @abstractmethod
    def assemble(self, events: Iterator[Body], on_text: OnText) -> Body | None:
        """The body that the response would have had unstreamed, or None if it did not finish."""

    @abstractmethod
    def read(self, model: Model, response: httpx2.Response, body: Any) -> Completion:
        """Raises `ValueError` for a body that is no completion. The SDKs do not check."""

    def complete(
        self,
        model: Model,
        prompt: Prompt,
        seconds: float,
        on_text: OnText = lambda _text: None,
        seconds_to_start: float | None = None,
    ) -> Completion:
        """`seconds_to_start` is a shorter limit for the response's headers."""
        first_limit = min(seconds, seconds_to_start or seconds)
        timeout = httpx2.Timeout(seconds, connect=min(first_limit, CONNECT_SECONDS))
        per_token = STREAM_BYTES_PER_TOKEN if model.streams else BODY_BYTES_PER_TOKEN
        with (
            self.naming_failures(model),
            self.http.limit(first_limit, max(MAX_BODY_BYTES, per_token * model.most_output)),
            closing(self.send(model, prompt, timeout)) as response,
        ):
            self.http.extend(seconds)
            completion = self._receive(model, response, on_text)
        # llama.cpp closes the connection a moment after a stream, and does not announce it.
        # A call that follows at once would be sent down that connection, and be lost.
        if model.streams and response.headers.get("server") == "llama.cpp":
            self.http.hang_up()
        return completion

    @contextmanager
    def naming_failures(self, model: Model) -> Iterator[None]:
        """Turns what the SDK and the network raise into a `ProviderError`."""
        try:
            yield
        except self.status_error as error:
            raise failure_in(model, error.response, error.body) from None
        except TooLarge as error:
            message = f"no usable answer from {model.provider}: {error}"
            raise ProviderError(message, "too_large", permanent=True, may_be_billed=True) from None
        except (self.connection_error, TimeoutError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            timed_out = isinstance(cause, TimeoutError | httpx2.TimeoutException)
            raise ProviderError(
                explanation(f"no answer from {model.provider}: {cause}"),
                "timeout" if timed_out else "connection",
                may_be_billed=self.http.request_sent,
            ) from None

    def _receive(self, model: Model, response: httpx2.Response, on_text: OnText) -> Completion:
        kind = response.headers.get("content-type", "no content type")
        try:
            # A server that cannot stream may ignore the wish, and answer in one piece.
            if kind.startswith(_STREAMS):
                with in_batches(response, on_text) as add:
                    body = self.assemble(_events(model, response), add)
                completion = self.read(model, response, body) if body else None
                if completion is None or completion.stop is Stop.FAILED:
                    message = f"the stream from {model.provider} ended before the answer did"
                    raise ProviderError(message, "broke_off", may_be_billed=True)
                return completion
            body = json.loads(response.read())
            if body.get("error") and not body.get("choices"):
                raise failure_in(model, response, body)
            return self.read(model, response, body)
        except _NOT_A_COMPLETION:
            raise ProviderError(
                explanation(
                    f"{model.provider} answered {response.status_code} with something that is "
                    f"not a completion ({kind}); check the base URL"
                ),
                "not_a_completion",
                may_be_billed=True,
                http_status=response.status_code,
            ) from None


def object_in(arguments: str) -> Body:
    """A model may have written anything, and some servers take only an object."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(arguments), dict):
            return parsed
    return {}


def _events(model: Model, response: httpx2.Response) -> Iterator[Body]:
    is_of_events = response.headers["content-type"].startswith("text/event-stream")
    chunks = response.stream  # `BoundedClient` has decompressed it.
    assert isinstance(chunks, httpx2.SyncByteStream)
    for text in filter(None, (event_data_in if is_of_events else lines_in)(chunks)):
        data = DONE if text == b"[DONE]" else json.loads(text.decode(errors="replace"))
        if data.get("error") or data.get("type") == "error":
            raise replace(failure_in(model, response, data), may_be_billed=True)
        yield data
