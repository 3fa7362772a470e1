"""Messages on a real Synapse through kills of it and of the gateway: python -m benchmarks.matrix"""

import sys

from benchmarks.stack import migrated_site
from tests.support.synapse import Synapse
from tests.support.waiting import wait_for


def through_kills(site, synapse, bot, account, *, messages, rooms, rounds=1):
    """In each round, most messages come while the gateway is dead, so that a sync has gaps."""
    users = [synapse.user() for _ in range(rooms)]
    chats = [(user, user.room_with(account, is_direct=True)) for user in users]
    asked = {room: [] for _, room in chats}

    def unsent():
        return site.value("SELECT count(*) FROM botworker.outbox WHERE bot_id = %s", bot.id)

    for batch in (range(start, messages, rounds) for start in range(rounds)):
        for place, number in enumerate(batch):
            user, room = chats[place % rooms]
            user.write(room, f"m{number}")
            asked[room].append(f"re: m{number}")
            if place == len(batch) // 10:
                wait_for(lambda: site.turns(bot), "a first turn")
                site.gateway.kill()
        site.gateway.start()
        written = sum(map(len, asked.values()))
        wait_for(
            lambda n=written: len(site.turns(bot)) == n and unsent(), "replies on their way", 300
        )
        synapse.kill()
        synapse.start()
    site.finished(bot, messages, timeout=600)
    wait_for(lambda: not unsent(), "the last reply", 600)

    found = dict.fromkeys(("lost", "doubled", "out_of_order"), 0)
    for user, room in chats:
        answers = [message["body"] for message in user.messages_of(account, room)]
        found["lost"] += len(set(asked[room]) - set(answers))
        found["doubled"] += len(answers) - len(set(answers))
        found["out_of_order"] += answers != asked[room]
    return found


def main():
    with migrated_site(keep_calls=False) as (site, _, _), Synapse() as synapse:
        account = synapse.user("bot")
        bot = site.bot(
            {"homeserver": synapse.url, "guardrails": False, "open_to_anyone": True},
            activity="matrix_chat",
        )
        site.env |= {"MATRIX_TOKEN": account.token, "BOTWORKER_RATE_LIMIT": "0"}
        *_, site.gateway = site.start("listener", "worker", "gateway")
        wait_for(lambda: "logged_in" in site.gateway.logs(), "the login")
        found = through_kills(site, synapse, bot, account, messages=1000, rooms=5, rounds=4)
    print(f"1,000 messages, 4 kills of the gateway and 4 of the server: {found}")
    sys.exit(any(found.values()))


if __name__ == "__main__":
    main()
