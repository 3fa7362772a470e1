"""Asking a provider for the vectors of texts, by OpenAI's protocol, which the others copy."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

import httpx2
from pydantic import BaseModel, Field

from botworker.providers.completion import ProviderError
from botworker.providers.connection import CONNECT_SECONDS, NoneIfInvalid
from botworker.providers.pool import borrowed
from botworker.providers.selection import Model

MAX_DIMENSIONS = 4096
_BYTES_PER_NUMBER = 40  # Some servers indent their JSON.


class _Item(BaseModel):
    index: int = 0
    embedding: list[Annotated[float, Field(allow_inf_nan=False)]] = Field(
        min_length=1, max_length=MAX_DIMENSIONS
    )


class _Usage(BaseModel):
    prompt_tokens: int = Field(ge=1, lt=2**31)
    cost: Decimal | None = Field(None, ge=0, lt=10**5)


class _Body(BaseModel):
    data: list[_Item]
    usage: Annotated[_Usage | None, NoneIfInvalid] = None


@dataclass(frozen=True)
class Embeddings:
    vectors: list[list[float]]
    tokens: int | None
    reported_cost: Decimal | None
    request_id: str | None


def fetch_embeddings(model: Model, texts: Sequence[str], seconds: float) -> Embeddings:
    """One attempt. Raises `ProviderError`."""
    request = {"model": model.name, "input": list(texts), "encoding_format": "float"}
    timeout = httpx2.Timeout(seconds, connect=CONNECT_SECONDS)
    client: Any
    with (
        borrowed(model) as client,
        client.naming_failures(model),
        client.http.limit(seconds, len(texts) * MAX_DIMENSIONS * _BYTES_PER_NUMBER),
        closing(client.post("/embeddings", request, timeout)) as response,
    ):
        content = response.read()
    try:
        body = _Body.model_validate(json.loads(content))
    except (ValueError, RecursionError):
        body = _Body(data=[])
    vectors = [item.embedding for item in sorted(body.data, key=lambda item: item.index)]
    if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1:
        message = f"{model.provider} did not answer with a vector for each text; check the base URL"
        raise ProviderError(message, "not_embeddings", permanent=True, may_be_billed=True)
    tokens, cost = (body.usage.prompt_tokens, body.usage.cost) if body.usage else (None, None)
    reported = cost if model.is_on_openrouter else None
    return Embeddings(vectors, tokens, reported, response.headers.get("x-request-id"))
