"""A feed on loopback that answers conditional requests."""

import zlib
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler
from xml.sax.saxutils import escape

from tests.support.loopback import LoopbackServer


def item(title, date=None, *, id=None, link=None):
    dated = f"<pubDate>{format_datetime(date)}</pubDate>" if date else ""
    return (
        f"<item><title>{escape(title)}</title><link>{link or f'https://blog.test/{title}'}</link>"
        f"<guid isPermaLink='false'>{id or title}</guid>{dated}</item>"
    )


def rss(*items):
    return (
        f"<rss version='2.0'><channel><title>Blog</title>{''.join(items)}</channel></rss>".encode()
    )


class FeedServer(LoopbackServer):
    def __init__(self, body):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/feed.xml"
        self.body, self.status, self.answered = body, 200, []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, status = self.server.body, self.server.status
        tag = f'"{zlib.crc32(body)}"'
        if status == 200 and self.headers["If-None-Match"] == tag:
            body, status = b"", 304
        self.server.answered.append(status)
        self.send_response(status)
        self.send_header("ETag", tag)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
