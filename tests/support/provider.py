"""A local server that speaks OpenAI's and Anthropic's protocols, and rejects what they reject.

Answers are scripted per model name, so tests that share the server do not meet.
"""

import asyncio
import json
import re
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

OPENAI_KEY = "sk-fake-openai-0123456789"
ANTHROPIC_KEY = "sk-ant-fake-0123456789"
REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")


@dataclass
class Say:
    """A completion. With no text it is "re: " and the last message."""

    text: str | None = None
    stop: str | None = None
    usage: dict | bool = True
    """The provider's own usage object, True to count tokens, or False for none."""
    message: dict = field(default_factory=dict)
    """Fields that replace those of OpenAI's message or of Anthropic's body."""
    output_tokens: int | None = None
    delay: float = 0
    hold: threading.Event | None = None
    """The answer waits until this is set."""


@dataclass
class Fail:
    status: int
    code: str = "error"
    message: str = "Something went wrong"
    headers: dict = field(default_factory=dict)
    hold: threading.Event | None = None


@dataclass
class Raw:
    """Any body. `trickle` is the pause before each byte, and an endless body repeats."""

    body: bytes
    content_type: str = "text/html"
    trickle: float = 0
    status: int = 200
    headers: dict = field(default_factory=dict)
    is_endless: bool = False

    @classmethod
    def json(cls, body, **options):
        return cls(json.dumps(body).encode(), "application/json", **options)


@dataclass
class Drop:
    """Reads the request, then closes the connection."""


@dataclass
class Call:
    protocol: str
    body: dict
    system: str
    messages: list

    @property
    def text(self):
        return "\n".join(
            [self.system, *(_text_in(message["content"]) for message in self.messages)]
        )


def _text_in(content):
    if isinstance(content, list):
        return "".join(_text_in(block.get("text") or block.get("content")) for block in content)
    return content or ""


class Script:
    """What one model does: the queued answers in order, then the default."""

    def __init__(self):
        self.queued, self.default, self.calls = deque(), Say(), []

    def then(self, *answers):
        self.queued.extend(answers)

    def always(self, answer):
        self.default = answer


class FakeProvider:
    def __init__(self, *, keep_calls=True):
        self.models = defaultdict(Script)
        self.keep_calls = keep_calls

    @property
    def env(self):
        return {
            "OPENAI_API_KEY": OPENAI_KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_API_KEY": ANTHROPIC_KEY,
            "ANTHROPIC_BASE_URL": self.url,
        }

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=32_000_000)
        app.router.add_post("/v1/chat/completions", self._serve)
        app.router.add_post("/v1/messages", self._serve)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _serve(self, request):
        protocol = "anthropic" if request.path.endswith("/messages") else "openai"
        body = await request.json()
        if rejection := _rejection(protocol, request.headers, body):
            return _error(protocol, rejection)
        messages = [message for message in body["messages"] if message["role"] != "system"]
        system = body.get("system") or "".join(
            message["content"] for message in body["messages"] if message["role"] == "system"
        )
        call, script = Call(protocol, body, system, messages), self.models[body["model"]]
        answer = script.queued.popleft() if script.queued else script.default
        if self.keep_calls:
            script.calls.append(call)

        while getattr(answer, "hold", None) and not answer.hold.is_set():
            await asyncio.sleep(0.01)
        if isinstance(answer, Fail):
            return _error(protocol, answer)
        if isinstance(answer, Drop):
            request.transport.abort()
            return web.Response()
        if isinstance(answer, Raw):
            return await _raw(request, answer)
        await asyncio.sleep(answer.delay)
        return web.json_response(_completion(call, answer), headers=_REQUEST_IDS)


_REQUEST_IDS = {"x-request-id": "req_fake", "request-id": "req_fake"}


def _rejection(protocol, headers, body):
    key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
    if key != (ANTHROPIC_KEY if protocol == "anthropic" else OPENAI_KEY):
        return Fail(401, "invalid_api_key", f"Incorrect API key provided: {key}")
    messages = body.get("messages") or []
    roles = [message.get("role") for message in messages]
    texts = [m["content"] for m in messages if isinstance(m.get("content"), str)]
    blocks = [b for m in messages if isinstance(m.get("content"), list) for b in m["content"]]
    texts += [block["text"] for block in blocks if block["type"] == "text"]
    faults = {
        "model and messages are required": not body.get("model") or not messages,
        "content is required": any(
            m.get("content") in (None, []) and not m.get("tool_calls") for m in messages
        ),
        "unknown role": not set(roles) <= {"system", "user", "assistant", "tool"},
        "each tool call needs its result, right after it": not _has_every_result(messages),
    }
    if protocol == "anthropic":
        faults |= {
            "anthropic-version is required": "anthropic-version" not in headers,
            "max_tokens is required": "max_tokens" not in body,
            "text must not be blank": any(
                not (text or "").strip() for text in [*texts, body.get("system", "-")]
            ),
            "roles must alternate, from user to user": roles
            != ["user", "assistant"] * (len(roles) // 2) + ["user"],
            "sampling parameters are not supported": body.keys() & {"temperature", "top_p"},
            "unknown effort": body.get("output_config", {}).get("effort") in ("none", "minimal"),
        }
    elif REASONING_MODEL.match(body.get("model") or ""):
        faults |= {
            "use max_completion_tokens": "max_tokens" in body,
            "only the default temperature is supported": body.get("temperature", 1) != 1,
        }
    broken = [rule for rule, is_broken in faults.items() if is_broken]
    return Fail(400, "invalid_request_error", broken[0]) if broken else None


def _has_every_result(messages):
    awaited = set()
    for message in messages:
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        results = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
        results |= {message["tool_call_id"]} if message["role"] == "tool" else set()
        if not results <= awaited or (message["role"] != "tool" and results != awaited):
            return False
        awaited -= results
        awaited |= {block["id"] for block in blocks if block["type"] == "tool_use"}
        awaited |= {call["id"] for call in message.get("tool_calls", ())}
    return not awaited


def _error(protocol, fail):
    error = {"type": fail.code, "message": fail.message}
    if protocol == "anthropic":
        body = {"type": "error", "error": error | {"details": {"error_code": fail.code}}}
    else:
        body = {"error": error | {"code": fail.code, "param": None}}
    return web.json_response(body, status=fail.status, headers=fail.headers)


async def _raw(request, raw):
    headers = {"content-type": raw.content_type} | raw.headers
    if not (raw.trickle or raw.is_endless):
        return web.Response(body=raw.body, status=raw.status, headers=headers)
    response = web.StreamResponse(status=raw.status, headers=headers)
    await response.prepare(request)
    with suppress(ConnectionError):
        while raw.is_endless:
            await response.write(raw.body)
            await asyncio.sleep(0)
    for byte in raw.body:
        await asyncio.sleep(raw.trickle)
        await response.write(bytes([byte]))
    return response


def _completion(call, say):
    text = f"re: {_text_in(call.messages[-1]['content'])}" if say.text is None else say.text
    limit = call.body.get("max_tokens") or call.body.get("max_completion_tokens") or 10**6
    read = len(call.text) // 4 + 1
    written = min(say.output_tokens or len(text) // 4 + 1, limit)
    if call.protocol == "anthropic":
        usage = {"input_tokens": read, "output_tokens": written}
        body = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": text}],
            "stop_reason": say.stop or "end_turn",
        } | say.message
    else:
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
        message = {"role": "assistant", "content": text, "refusal": None} | say.message
        choice = {"index": 0, "message": message, "finish_reason": say.stop or "stop"}
        body = {"object": "chat.completion", "created": 0, "choices": [choice]}
    if say.usage:
        body["usage"] = usage if say.usage is True else say.usage
    return body | {"id": "fake", "model": call.body["model"]}
