"""What the model is told about each way in which a server, or a proxy before it, can answer."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from botworker import OutcomeUnknown, ToolError
from botworker.tools.mcp_file import ServerConfig
from botworker.tools.mcp_servers import entries_of


class AnswersAsAsked(BaseHTTPRequestHandler):
    """A server of protocol 2025-11-25, whose one tool takes the HTTP answer as its arguments."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        about = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "a", "version": "1"}}
        asked = {
            "initialize": {"result": about | {"capabilities": {"tools": {}}}},
            "tools/list": {"result": {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]}},
            "tools/call": request.get("params", {}).get("arguments"),
        }.get(request["method"], error(-32601) if "id" in request else {"status": 202, "raw": ""})
        if asked.get("hang_up"):
            return
        answer = {key: asked[key] for key in ("result", "error") if key in asked}
        body = asked.get("raw", json.dumps({"jsonrpc": "2.0", "id": request.get("id")} | answer))
        self.send_response(asked.get("status", 200))
        self.send_header("Content-Type", asked.get("type", "application/json"))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def error(code):
    return {"error": {"code": code, "message": "No."}}


def page(status):
    return {"status": status, "type": "text/html", "raw": "<h1>Sorry</h1>"}


@pytest.fixture(scope="module")
def call():
    with ThreadingHTTPServer(("127.0.0.1", 0), AnswersAsAsked) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        [tool] = entries_of(ServerConfig("asked", url=f"http://127.0.0.1:{server.server_port}/"))
        yield lambda asked: tool.prepare(asked)(None)
        server.shutdown()


@pytest.mark.parametrize(
    "asked",
    [
        *map(page, (500, 502, 503, 504, 524, 408, 200, 202)),
        *map(error, (-32603, -32001, -32000)),
        error(-32602) | {"status": 504},
        {"raw": '{"jsonrpc": "2.0", "resu'},
        {"type": "text/event-stream", "raw": ": working\n\n"},
        {"hang_up": True},
    ],
)
def test_a_call_that_may_have_run_has_an_unknown_outcome(call, asked):
    with pytest.raises(OutcomeUnknown):
        call(asked)


@pytest.mark.parametrize(
    "asked",
    [
        *map(page, (400, 401, 403, 404, 413, 429)),
        *map(error, (-32601, -32602, 7)),
        {"result": {"isError": True, "content": [{"type": "text", "text": "No."}]}},
    ],
)
def test_a_call_that_was_turned_down_has_failed(call, asked):
    with pytest.raises(ToolError):
        call(asked)


@pytest.mark.parametrize(
    ("texts", "structured", "shown"),
    [
        (["Found 1 ticket."], {"id": "é7"}, 'Found 1 ticket.\n{"id": "é7"}'),
        ([], {"id": 7}, '{"id": 7}'),
        (['{ "id":7 }'], {"id": 7}, '{ "id":7 }'),
        (["7"], {"result": 7}, "7"),
        (["a", "b"], {"result": ["a", "b"]}, "a\nb"),
        (["Done."], {"result": 7}, 'Done.\n{"result": 7}'),
    ],
)
def test_structured_content_is_shown_unless_the_text_repeats_it(call, texts, structured, shown):
    content = [{"type": "text", "text": text} for text in texts]
    assert call({"result": {"content": content, "structuredContent": structured}}) == shown
