"""A small documentation site on loopback."""

from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import LoopbackServer


def page(body, head=""):
    chrome = "<style>p { color: teal }</style><nav>Home About Imprint</nav>"
    return f"<html><head>{head}</head><body>{chrome}<main>{body}</main></body></html>"


@dataclass
class Answer:
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    status: int = 200


class DocsSite(LoopbackServer):
    """A page is its text, a status, a redirect as a tuple of one address, or an `Answer`."""

    def __init__(self):
        super().__init__(_Handler)
        self.url, self.asked = f"http://127.0.0.1:{self.server_port}", []
        self.otherwise = 404
        links = "boats.html#top private/a.html ../shop.html gone.html old.html draft.html ?page=2"
        fees = f"{self.url}/docs/fees.html"
        self.pages = {
            "/robots.txt": "User-agent: *\nDisallow: /*/private/",
            "/docs/": page(
                "<h1>Club</h1>" + "".join(f"<a href='{to}'>x</a>" for to in links.split())
            ),
            "/docs/sitemap.xml": f"<urlset><url><loc>{fees}</loc></url></urlset>",
            "/docs/boats.html": page(
                "<h1>Boats</h1><h2 id=booking>Booking</h2><p>Book a canoe in the red notebook.</p>"
                "<h2 id=cancelling>Cancelling</h2><p>Cancel a canoe by phoning the warden.</p>"
            ),
            "/docs/fees.html": page("<h1>Fees</h1><p>Membership costs forty euros a year.</p>"),
            "/docs/old.html": ("/shop.html",),
            "/docs/draft.html": page("<p>Unfinished</p>", "<meta name=robots content=noindex>"),
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        match found := self.server.pages.get(self.path, self.server.otherwise):
            case int():
                found = Answer(status=found)
            case str():
                found = Answer(found.encode())
            case (address,):
                found = Answer(headers={"Location": address}, status=301)
        kind = "text/plain" if found.body.startswith(b"User-agent") else "text/html"
        self.send_response(found.status)
        for name, value in ({"Content-Type": kind} | found.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(found.body)

    def log_message(self, *_):
        pass
