"""A receiver for Apprise's `json://` URLs."""

import json
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import LoopbackServer
from tests.support.waiting import wait_for


class AlertTarget(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.bodies, self.status = [], 200
        self.url = f"json://127.0.0.1:{self.server_port}/secret-path"

    def about(self, words, *, is_over=False):
        return [b for b in self.bodies if words in b and b.startswith("This is over") == is_over]

    def hears(self, *phrases, is_over=False):
        for words in phrases:
            wait_for(lambda w=words: self.about(w, is_over=is_over), f"an alert on {words!r}", 90)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.status == 200:
            self.server.bodies.append(alert["message"])
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass
