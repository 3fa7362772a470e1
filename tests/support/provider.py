"""A local server that speaks the providers' three protocols, and rejects what they reject.

Answers are scripted per model name, so tests that share the server do not meet.
"""

import asyncio
import base64
import json
import re
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

from tests.support import provider_tools
from tests.support.provider_embeddings import serve_embeddings
from tests.support.provider_ollama import serve_ollama
from tests.support.provider_streams import send_stream

OPENAI_KEY = "sk-fake-openai-0123456789"
SECOND_KEY = "sk-fake-second-0123456789"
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
    pause: tuple[str, threading.Event] | None = None
    """A stream stops once it has sent this text, until the event is set."""
    pace: float = 0
    """Seconds between the pieces of a stream."""
    breaks: str | None = None
    """How a stream goes wrong before its last piece: "cut", "end" or "error"."""
    calls: list = field(default_factory=list)
    """The tools to call, each as its name and its arguments."""


def use(name, **arguments):
    return Say("", calls=[(name, arguments)])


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
    key: str = ""

    @property
    def tools(self):
        """Those that the model may call."""
        return provider_tools.offered(self.body) if provider_tools.may_call(self.body) else {}

    @property
    def results(self):
        return provider_tools.results_in(self.messages)

    @property
    def images(self):
        """The bytes of each."""
        found = re.findall(r'(?:base64,|"data": ")([\w+/=]+)', json.dumps(self.messages))
        return [base64.b64decode(data) for data in found]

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
    """What one model does: the queued answers in order, then the default.

    An answer can be a function that takes the `Call` and returns one.
    """

    def __init__(self):
        self.queued, self.default, self.calls = deque(), Say(), []
        self.unknown_fields, self.context_chars, self.rejected = set(), None, 0
        self.reasoning, self.refuses_images = {}, None
        self.first_text_at = None
        """When the last stream's first text was sent, by `time.time`."""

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
            "BOTWORKER_PROVIDERS__RESPONSES__BASE_URL": f"{self.url}/v1",
            "BOTWORKER_PROVIDERS__RESPONSES__API_KEY": SECOND_KEY,
            "BOTWORKER_PROVIDERS__RESPONSES__PROTOCOL": "responses",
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
        for path in _PROTOCOLS:
            app.router.add_post(path, self._serve)
        app.router.add_post("/api/chat", partial(serve_ollama, models=self.models))
        embeddings = partial(serve_embeddings, models=self.models, keys=(OPENAI_KEY, SECOND_KEY))
        app.router.add_post("/v1/embeddings", embeddings)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _serve(self, request):
        protocol, body = _PROTOCOLS[request.path], await request.json()
        everything = (
            _as_messages(body["input"]) if protocol == "responses" else body.get("messages")
        )
        if rejection := _rejection(protocol, request.headers, body, everything or []):
            return _error(protocol, rejection)
        messages = [message for message in everything if message["role"] != "system"]
        system = _text_in(body.get("system") or body.get("instructions")) or "".join(
            message["content"] for message in everything if message["role"] == "system"
        )
        call, script = Call(protocol, body, system, messages), self.models[body["model"]]
        call.key = request.headers.get("x-api-key") or request.headers["authorization"].split()[-1]
        if rejection := _beyond_the_server(call, script):
            script.rejected += 1
            return _error(protocol, rejection)
        answer = script.queued.popleft() if script.queued else script.default
        answer = answer(call) if callable(answer) else answer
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
        completion = _completion(call, answer)
        if answer.calls:
            provider_tools.add_calls(completion, call, answer.calls, script)
        if body.get("stream"):
            return await send_stream(request, call, answer, completion, script)
        return web.json_response(completion, headers=_REQUEST_IDS)


_PROTOCOLS = {
    "/v1/chat/completions": "openai",
    "/v1/messages": "anthropic",
    "/v1/responses": "responses",
}
_REQUEST_IDS = {"x-request-id": "req_fake", "request-id": "req_fake"}


def _as_messages(items):
    """The Responses API's items, as the messages that Chat Completions would have."""
    messages = []
    for item in items:
        if item.get("type") == "function_call":
            if not (messages and messages[-1].get("tool_calls")):
                messages.append({"role": "assistant", "content": None, "tool_calls": []})
            messages[-1]["tool_calls"].append({"id": item["call_id"]})
        elif item.get("type") == "function_call_output":
            messages.append(
                {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
            )
        elif item.get("type") != "reasoning":
            messages.append(item)
    return messages


def _beyond_the_server(call, script):
    if fault := provider_tools.fault_in(call, script):
        return Fail(400, "invalid_request_error", fault)
    if script.refuses_images and call.images:
        return script.refuses_images
    for name in sorted(script.unknown_fields & call.body.keys()):
        return Fail(400, "invalid_request_error", f"Unknown parameter: '{name}'.")
    if script.context_chars and len(call.text) > script.context_chars:
        if call.protocol == "anthropic":
            return Fail(400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum")
        return Fail(400, "context_length_exceeded", "Please reduce the length of the messages.")
    return None


def _rejection(protocol, headers, body, messages):
    key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
    if key not in ([ANTHROPIC_KEY] if protocol == "anthropic" else [OPENAI_KEY, SECOND_KEY]):
        return Fail(401, "invalid_api_key", f"Incorrect API key provided: {key}")
    roles = [message.get("role") for message in messages]
    texts = [m["content"] for m in messages if isinstance(m.get("content"), str)]
    blocks = [b for m in messages if isinstance(m.get("content"), list) for b in m["content"]]
    texts += [block["text"] for block in blocks if block["type"] == "text"]
    faults = {
        "model and messages are required": not body.get("model") or not messages,
        "content is required": any(
            m.get("content") in (None, []) and not m.get("tool_calls") for m in messages
        ),
        "stream_options needs stream": "stream_options" in body and not body.get("stream"),
        "unknown role": not set(roles) <= {"system", "user", "assistant", "tool"},
        "each tool call needs its result, right after it": not _has_every_result(messages),
    }
    if protocol == "anthropic":
        faults |= {
            "anthropic-version is required": "anthropic-version" not in headers,
            "max_tokens is required": "max_tokens" not in body,
            "text must not be blank": any(
                not (text or "").strip() for text in [*texts, _text_in(body.get("system", "-"))]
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
    limit = next((call.body[key] for key in call.body if key.startswith("max_")), 10**6)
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
    elif call.protocol == "responses":
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        content = [{"type": "output_text", "text": text, "annotations": []}]
        body = {
            "object": "response",
            "status": "incomplete" if say.stop else "completed",
            "incomplete_details": say.stop and {"reason": say.stop},
            "error": None,
            "output": [{"type": "message", "role": "assistant", "content": content}],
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
