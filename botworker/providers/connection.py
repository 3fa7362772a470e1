"""What every provider's client does alike: the deadline, and saying what an error means."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, ClassVar

import httpx2
from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from botworker.deadline import Line
from botworker.providers.completion import Completion, ProviderError
from botworker.providers.prompt import Prompt
from botworker.providers.selection import Model
from botworker.text import explanation

CONNECT_SECONDS = 5
MAX_RETRY_AFTER = 3600

_OUT_OF_MONEY = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "usage_limit_exceeded",
    "spend_limit_exceeded",
    "spend_limit_reached",
)
_HINTS = {401: "check the API key", 404: "check the model name and the base URL"}
# A gateway gave up waiting, but the model behind it may have finished.
_GATEWAY_TIMEOUTS = (504, 524)


def _none_if_invalid(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


# For usage: a paid answer is worth posting even if its token counts are unreadable.
NoneIfInvalid = WrapValidator(_none_if_invalid)


class Connection(ABC):
    """One SDK client, used by one thread at a time. The SDK's own retries are off."""

    status_error: ClassVar[type[Exception]]
    connection_error: ClassVar[type[Exception]]

    def __init__(self, model: Model) -> None:
        self.line = Line()

    @abstractmethod
    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response: ...

    @abstractmethod
    def read(self, response: httpx2.Response) -> Completion:
        """Raises `ValueError` for a body that is no completion. The SDKs do not check."""

    @abstractmethod
    def error_codes(self, error: Any) -> tuple[object, ...]:
        """The codes that the SDK's status error carries, most specific first."""

    def complete(self, model: Model, prompt: Prompt, seconds: float) -> Completion:
        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        try:
            with self.line.limit(seconds):
                response = self.send(model, prompt, timeout)
        except self.status_error as error:
            raise self._rejection(model, error) from None
        except (self.connection_error, TimeoutError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            timed_out = isinstance(cause, TimeoutError | httpx2.TimeoutException)
            raise ProviderError(
                explanation(f"no answer from {model.provider}: {cause}"),
                "timeout" if timed_out else "connection",
                may_be_billed=self.line.request_sent,
            ) from None
        try:
            return self.read(response)
        except (ValueError, RecursionError):
            kind = response.headers.get("content-type", "no content type")
            raise ProviderError(
                explanation(
                    f"{model.provider} answered {response.status_code} with something that is "
                    f"not a completion ({kind}); check the base URL"
                ),
                "not_a_completion",
                may_be_billed=True,
                http_status=response.status_code,
            ) from None

    def _rejection(self, model: Model, error: Any) -> ProviderError:
        status, headers = error.status_code, error.response.headers
        codes = [str(code) for code in self.error_codes(error) if code]
        out_of_money = any(code.endswith(_OUT_OF_MONEY) for code in codes)
        hint = "the account is out of credit or quota" if out_of_money else _HINTS.get(status)
        transient = status in (408, 409, 429) or status >= 500
        return ProviderError(
            f"{model.provider} answered {status} for {model.name}{f' ({hint})' if hint else ''}: "
            + explanation(_message_in(error.body) or str(error), 400),
            explanation(codes[0], 100) if codes else f"http_{status}",
            permanent=out_of_money or not transient or headers.get("x-should-retry") == "false",
            may_be_billed=status in _GATEWAY_TIMEOUTS,
            http_status=status,
            retry_after=_retry_after(headers),
        )


def _message_in(body: object) -> str | None:
    if isinstance(body, dict):
        return _message_in(body.get("error") or body.get("message"))
    return body if isinstance(body, str) else None


def _retry_after(headers: httpx2.Headers) -> float | None:
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for reading in readings:
        with suppress(KeyError, ValueError):
            if (seconds := reading()) >= 0:
                return min(seconds, MAX_RETRY_AFTER)
    return None
