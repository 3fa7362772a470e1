"""Ollama's own chat API, with the ways of Ollama 0.24 with a prompt that is too long."""

import json

from aiohttp import web

DEFAULT_CONTEXT = 512


async def serve_ollama(request, models):
    body = await request.json()
    script, last = models[body["model"]], body["messages"][-1]
    script.calls.append(body)
    tokens = sum(len(message["content"]) for message in body["messages"]) // 4 + 1
    context = body["options"].get("num_ctx", DEFAULT_CONTEXT)
    if tokens > context and body.get("truncate") is False:
        error = {"error": "the input length exceeds the context length"}
        return web.json_response(error, status=400)
    say = script.queued.popleft() if script.queued else script.default
    text = f"re: {last['content']}" if say.text is None else say.text
    calls = [{"function": {"name": name, "arguments": given}} for name, given in say.calls]
    message = {"role": "assistant", "content": text, "tool_calls": calls}
    end = {"done": True, "done_reason": say.stop or "stop"}
    end |= {"prompt_eval_count": min(tokens, context), "eval_count": len(text) // 4 + 1}
    if not body.get("stream", True):
        return web.json_response({"message": message} | end)
    lines = [{"message": message, "done": False}, {"message": {"content": ""}} | end]
    stream = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    return web.Response(text=stream, content_type="application/x-ndjson")
