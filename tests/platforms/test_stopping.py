import asyncio

from botworker.platforms.activity import installed_platforms
from botworker.platforms.sending import Sender


def test_a_sender_stops_also_just_as_a_delivery_ends():
    async def stops(rounds_later):
        sender = Sender(installed_platforms()["slack"], dict)
        sending = asyncio.create_task(sender.send_forever())
        await asyncio.sleep(0)
        sender._progress.set()
        for _ in range(rounds_later):
            await asyncio.sleep(0)
        sending.cancel()
        await asyncio.wait([sending], timeout=5)
        return sending.cancelled()

    assert all(asyncio.run(stops(rounds)) for rounds in range(4))
