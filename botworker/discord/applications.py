"""Which bots are on Discord, and which gateway process sends for each."""

import os
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.discord_chat import DiscordChat, DiscordChatConfig
from botworker.activities.scheduled_post import Post, ScheduledPost
from botworker.errors import Invalid
from botworker.operations.heartbeats import process_name

LEASE_SECONDS = 10

_WANTED = text(f"""
    SELECT b.id, u.username, a.config_json,
        (SELECT config_json FROM ai_bot_activities
         WHERE bot_id = b.id AND activity_type = '{ScheduledPost.type}' AND is_enabled) AS posts
    FROM ai_bot_activities a JOIN ai_bots b ON b.id = a.bot_id JOIN users u ON u.id = b.user_id
    WHERE a.activity_type = '{DiscordChat.type}' AND a.is_enabled AND b.is_active ORDER BY b.id
""")

# A process that cannot connect does not overwrite the report of one that can.
_REPORT = text(f"""
    INSERT INTO botworker.discord_applications AS old
        (bot_id, application_id, problem, holder, lease_until)
    VALUES (:bot_id, :application_id, :problem, :me,
        now() + CASE WHEN :can_send THEN interval '{LEASE_SECONDS} s' ELSE interval '0' END)
    ON CONFLICT (bot_id) DO UPDATE
    SET application_id = coalesce(excluded.application_id, old.application_id),
        problem = excluded.problem, holder = :me, lease_until = excluded.lease_until
    WHERE old.holder = :me OR old.lease_until <= now()
    RETURNING command
""")


@dataclass(frozen=True)
class Wanted:
    """A bot that should be connected, unless there is a problem."""

    bot_id: int
    username: str
    config: DiscordChatConfig
    digest_channels: frozenset[str]
    problem: str | None

    @property
    def token(self) -> str:
        return os.environ.get(self.config.token_env, "").strip()


def wanted_bots() -> list[Wanted]:
    with database.connect() as db:
        rows = db.execute(_WANTED).all()
    bots: list[Wanted] = []
    for bot_id, username, stored, posts in rows:
        try:
            config = _usable_part(stored)
        except Invalid as error:
            problem = f"bad config_json: {error}"
            bots.append(Wanted(bot_id, username, DiscordChatConfig(), frozenset(), problem))
            continue
        digests = frozenset(
            post.discord_channel_id
            for _, post in ScheduledPost().entries(posts)
            if isinstance(post, Post) and post.digest and post.discord_channel_id
        )
        bot = Wanted(bot_id, username, config, digests, None)
        bots.append(replace(bot, problem=_token_problem(bot, bots)))
    return bots


def has_a_token() -> bool:
    return bool(os.environ.get("DISCORD_TOKEN")) or any(bot.token for bot in wanted_bots())


def report(
    bot_id: int, application_id: str | None, problem: str | None, *, can_send: bool
) -> tuple[bool, str | None]:
    """Renew or take the lease. Returns whether we hold it, and the command last registered."""
    values = {"bot_id": bot_id, "application_id": application_id, "problem": problem}
    with database.connect() as db:
        row = db.execute(_REPORT, values | {"me": process_name(), "can_send": can_send}).first()
    return can_send and row is not None, row.command if row else None


def record_command(bot_id: int, command: str) -> None:
    update = text("UPDATE botworker.discord_applications SET command = :c WHERE bot_id = :bot_id")
    with database.connect() as db:
        db.execute(update, {"bot_id": bot_id, "c": command})


def release_leases(db: Connection) -> None:
    update = "UPDATE botworker.discord_applications SET lease_until = now() WHERE holder = :me"
    db.execute(text(update), {"me": process_name()})


def _usable_part(stored: Any) -> DiscordChatConfig:
    """Workers report other mistakes. Going offline for one would lose messages."""
    try:
        return DiscordChatConfig.parse(stored)
    except Invalid as error:
        bad = {path.partition(".")[0] for path in error.problems}
        if bad & {"", "token_env", "command"}:
            raise
    return DiscordChatConfig.parse({key: stored[key] for key in stored.keys() - bad})


def _token_problem(bot: Wanted, earlier: list[Wanted]) -> str | None:
    if not bot.token:
        return f"{bot.config.token_env} is not set; put the bot's token into .env and restart"
    for other in earlier:
        if other.problem is None and other.token == bot.token:
            return f"@{other.username} uses this token already; each bot needs its own application"
    return None
