"""What one flood of the web process does to everyone else: python -m benchmarks.floods"""

import asyncio
import io
import statistics
import time
from collections import Counter

import httpx2
from PIL import Image, ImageDraw
from pypdf import PdfReader, PdfWriter
from pypdf.generic import DecodedStreamObject

from benchmarks.stack import machine, running_stack
from tests.support.files import pdf
from tests.support.provider import Say

FILES = "/api/chat/attachments"
# How long the flood of PDFs is watched. Reading them all would take many minutes.
PDF_SECONDS = 30


def large_png():
    image = Image.new("RGBA", (8660, 5770), "white")
    image.paste(Image.effect_noise((1200, 1200), 60))
    ImageDraw.Draw(image).line((0, 0, *image.size), "red", 20)
    image.save(written := io.BytesIO(), "PNG")
    return written.getvalue()


def heavy_pdf():
    """A hundred pages that each draw 100,000 words."""
    writer, content = PdfWriter(PdfReader(io.BytesIO(pdf("word")))), DecodedStreamObject()
    words = (f"BT /F 2 Tf {n % 500} {n % 701} Td (word) Tj ET\n" for n in range(100_000))
    content.set_data("".join(words).encode())
    writer.pages[0].replace_contents(content.flate_encode())
    for _ in range(99):
        writer.add_page(writer.pages[0])
    writer.write(written := io.BytesIO())
    return written.getvalue()


class Scene:
    def __init__(self, stack, http):
        self.stack, self.http, self.bot = stack, http, stack.site.bot()
        self.bot.model.always(lambda call: Say("Fine.", delay=1 if "flood" in call.text else 0))
        self.other = self.member()

    def member(self):
        token = self.stack.site.cli("users", "token", self.stack.site.user().username).stdout
        [secret] = (word for word in token.split() if word.startswith("bw_"))
        return {"Authorization": f"Bearer {secret}"}

    def upload(self, member, content):
        return self.http.post(FILES, files={"file": ("file", content)}, headers=member)

    def complete(self, member):
        body = {"model": self.bot.username, "messages": [{"role": "user", "content": "flood"}]}
        return self.http.post("/v1/chat/completions", json=body, headers=member)

    async def watch(self, title, requests, seconds=300):
        flood = [asyncio.ensure_future(request) for request in requests]
        started, peak = time.monotonic(), 0

        def goes_on():
            return not all(one.done() for one in flood) and time.monotonic() < started + seconds

        async def timed(probe):
            times = []
            while goes_on() or not times:
                at = time.monotonic()
                await probe()
                times.append(time.monotonic() - at)
                await asyncio.sleep(2 if probe is dm else 0.3)  # A member may send 30 a minute.
            return f"{probe.__name__} {statistics.median(times):.2f} s, most {max(times):.2f}"

        async def readyz():
            (await self.http.get("/readyz")).raise_for_status()

        async def dm():
            draft = {"to_user_id": self.bot.user_id, "body": "hello"}
            sent = await self.http.post("/api/chat/messages", json=draft, headers=self.other)
            assert sent.is_success, sent.text
            turn = await asyncio.to_thread(self.stack.site.turn_for, self.bot, sent.json()["id"])
            assert turn.reply == "Fine.", turn

        async def upload():
            (await self.upload(self.other, pdf("A small file"))).raise_for_status()

        async def memory():
            nonlocal peak
            while goes_on():
                peak = max(peak, await asyncio.to_thread(self.stack.resident_mib, "web"))
                await asyncio.sleep(0.05)

        _, *waits = await asyncio.gather(memory(), *map(timed, (readyz, dm, upload)))
        ended = Counter(one.result().status_code if one.done() else "waiting" for one in flood)
        for one in flood:
            one.cancel()
        print(f"{title}: {dict(ended)} in {time.monotonic() - started:.0f} s")
        print(f"  web and its children at most {peak:.0f} MiB; median {'; '.join(waits)}")


async def run(stack):
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx2.AsyncClient(base_url=stack.url, timeout=300, limits=limits) as http:
        scene, png, heavy = Scene(stack, http), large_png(), heavy_pdf()
        one, two, three = (scene.member() for _ in range(3))
        await scene.watch("Warming up", [scene.complete(one)])
        await scene.watch("200 requests to /v1", [scene.complete(one) for _ in range(200)])
        title = f"12 PNGs of 50 megapixels and {len(png) / 1e6:.1f} MB"
        await scene.watch(f"{title}, one member", [scene.upload(one, png) for _ in range(12)])
        several = [scene.upload(member, png) for member in (one, two, three) * 4]
        await scene.watch(f"{title}, three members", several)
        await scene.watch(
            "60 heavy PDFs", [scene.upload(one, heavy) for _ in range(60)], PDF_SECONDS
        )


def main():
    print(machine())
    # Without the limit of messages a minute, which would turn most of the flood away.
    with running_stack(BOTWORKER_RATE_LIMIT="0") as stack:
        asyncio.run(run(stack))


if __name__ == "__main__":
    main()
