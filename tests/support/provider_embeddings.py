"""OpenAI's embeddings route. Texts that share words get similar vectors."""

import re
import zlib

from aiohttp import web

DIMENSIONS = 1536


def vector_of(text):
    vector = [0.0] * DIMENSIONS
    for word in re.findall(r"\w{4,}", text.lower()):
        vector[zlib.crc32(word[:5].encode()) % DIMENSIONS] += 1
    return vector


def _refusal(status, message):
    error = {"message": message, "type": "invalid_request_error", "code": None}
    return web.json_response({"error": error}, status=status)


async def serve_embeddings(request, models, keys):
    body = await request.json()
    texts, script = body["input"], models[body["model"]]
    if request.headers.get("authorization", "").removeprefix("Bearer ") not in keys:
        return _refusal(401, "Incorrect API key provided")
    if not 0 < len(texts) <= 2048 or not all(texts):
        return _refusal(400, "'$.input' is invalid")
    if script.queued:
        failure = script.queued.popleft()
        return _refusal(failure.status, failure.message)
    script.calls.append(texts)
    data = [
        {"object": "embedding", "index": index, "embedding": vector_of(text)}
        for index, text in enumerate(texts)
    ]
    tokens = sum(len(text.split()) for text in texts)
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return web.json_response({"object": "list", "data": data, "usage": usage})
