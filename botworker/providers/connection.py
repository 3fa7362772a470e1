"""What every provider's client does alike: the limits of time and size, and reporting errors."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import httpx2
from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from botworker.core.message import Prompt
from botworker.core.text import explanation
from botworker.network.deadline import BoundedClient, TooLarge
from botworker.providers.completion import Completion, ProviderError
from botworker.providers.failures import failure_in
from botworker.providers.selection import Model

CONNECT_SECONDS = 5
# A response may have this many bytes, or more if the output limit is very high.
MAX_BODY_BYTES = 1_000_000
BODY_BYTES_PER_TOKEN = 32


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
    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response: ...

    @abstractmethod
    def read(self, model: Model, response: httpx2.Response, body: Any) -> Completion:
        """Raises `ValueError` for a body that is no completion. The SDKs do not check."""

    def complete(self, model: Model, prompt: Prompt, seconds: float) -> Completion:
        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        max_bytes = max(MAX_BODY_BYTES, BODY_BYTES_PER_TOKEN * model.most_output)
        try:
            with self.http.limit(seconds, max_bytes):
                response = self.send(model, prompt, timeout)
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
        try:
            body = response.json()
            if isinstance(body, dict) and body.get("error") and not body.get("choices"):
                raise failure_in(model, response, body)
            return self.read(model, response, body)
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
