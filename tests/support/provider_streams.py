"""How the fake provider sends a completion as a stream, in each protocol's events."""

import asyncio
import json
import re
import time
from contextlib import suppress

from aiohttp import web


async def send_stream(request, call, say, completion, script):
    headers = {
        "content-type": "text/event-stream",
        "x-request-id": "req_fake",
        "request-id": "req_fake",
    }
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    events = list(_EVENTS[call.protocol](completion, call.body))
    if say.breaks:
        events = events[: max(n for n, (_, text) in enumerate(events) if text)]
    if say.breaks == "error":
        error = {"type": "overloaded_error", "code": "server_error", "message": "Overloaded"}
        events.append(
            (
                error | {"type": "error"}
                if call.protocol == "responses"
                else {"type": "error", "error": error},
                "",
            )
        )
    sent, unsent = "", []
    with suppress(ConnectionError):
        for event, text in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            unsent.append(f"{name}data: {json.dumps(event)}\n\n".encode())
            if text and not sent:
                script.first_text_at = time.time()
            sent += text
            is_paused = text and say.pause and sent.rstrip() == say.pause[0]
            if say.pace or is_paused:
                await response.write(b"".join(unsent))
                unsent.clear()
                await asyncio.sleep(say.pace if text else 0)
            while is_paused and not say.pause[1].is_set():
                await asyncio.sleep(0.01)
        if call.protocol == "openai" and not say.breaks:
            unsent.append(b"data: [DONE]\n\n")
        await response.write(b"".join(unsent))
        if say.breaks == "cut":
            request.transport.abort()
    return response


def _pieces(text):
    return re.findall(r"\s*\S+|\s+", text or "")


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _openai(completion, body):
    def chunk(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {
            "id": "fake",
            "object": "chat.completion.chunk",
            "created": 0,
            "model": body["model"],
            "choices": [choice],
        }

    [choice] = completion["choices"]
    message = dict(choice["message"])
    content, calls = message.pop("content"), message.pop("tool_calls", ())
    details = message.pop("reasoning_details", ())
    yield chunk(message), ""
    for detail in details:
        first, second = _halves(detail["text"])
        yield chunk({"reasoning_details": [detail | {"text": first, "signature": None}]}), ""
        yield chunk({"reasoning_details": [detail | {"text": second}]}), ""
    if isinstance(content, list):
        yield chunk({"content": content}), ""
    else:
        yield from ((chunk({"content": piece}), piece) for piece in _pieces(content))
    for index, call in enumerate(calls):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield chunk({"tool_calls": [opening]}), ""
        for half in _halves(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]}), ""
    yield chunk({}, choice["finish_reason"]), ""
    if "usage" in completion and body.get("stream_options", {}).get("include_usage"):
        yield chunk({}) | {"choices": [], "usage": completion["usage"]}, ""


def _anthropic(completion, _body):
    usage = completion.get("usage")
    opening = completion | {"content": [], "stop_reason": None}
    yield (
        {
            "type": "message_start",
            "message": opening | ({"usage": usage | {"output_tokens": 1}} if usage else {}),
        },
        "",
    )
    for index, block in enumerate(completion["content"]):
        empty = {
            key: type(block[key])()
            for key in ("text", "thinking", "signature", "input")
            if key in block
        }
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}, ""
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(block.get("text"))]
        deltas += [
            {"type": f"{key}_delta", key: block[key]}
            for key in ("thinking", "signature")
            if key in block
        ]
        if "input" in block:
            halves = _halves(json.dumps(block["input"]))
            deltas += [{"type": "input_json_delta", "partial_json": half} for half in halves]
        for delta in deltas:
            yield (
                {"type": "content_block_delta", "index": index, "delta": delta},
                delta.get("text", ""),
            )
        yield {"type": "content_block_stop", "index": index}, ""
    counts = {"usage": {"output_tokens": usage.get("output_tokens")}} if usage else {}
    yield (
        {"type": "message_delta", "delta": {"stop_reason": completion["stop_reason"]}} | counts,
        "",
    )
    yield {"type": "message_stop"}, ""


def _responses(completion, _body):
    yield (
        {
            "type": "response.created",
            "response": completion | {"output": [], "status": "in_progress"},
        },
        "",
    )
    for item in completion["output"]:
        yield {"type": "response.output_item.added", "item": item | {"content": []}}, ""
        for content in item.get("content") or ():
            for piece in _pieces(content.get("text")):
                yield {"type": "response.output_text.delta", "delta": piece}, piece
        yield {"type": "response.output_item.done", "item": item}, ""
    yield {"type": f"response.{completion['status']}", "response": completion}, ""


_EVENTS = {"openai": _openai, "anthropic": _anthropic, "responses": _responses}
