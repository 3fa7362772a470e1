"""Which bots are on which platform, and which gateway process sends for each."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.interests import interests_in, passing_interests
from botworker.activities.scheduled_post import PostSchedule, ScheduledPost
from botworker.bots.labels import labelled
from botworker.core.errors import Invalid
from botworker.database.heartbeats import process_name
from botworker.platforms.activity import installed_platforms
from botworker.platforms.config import Account
from botworker.platforms.platform import Platform

LEASE_SECONDS = 10

_ENABLED = text("""
    SELECT a.activity_type, b.id, u.username, a.config_json,
        (SELECT jsonb_object_agg(activity_type, config_json) FROM ai_bot_activities
         WHERE bot_id = b.id AND is_enabled) AS configs,
        (SELECT settings ->> 'language' FROM botworker.bot_settings WHERE bot_id = b.id)
    FROM ai_bot_activities a JOIN ai_bots b ON b.id = a.bot_id JOIN users u ON u.id = b.user_id
    WHERE a.activity_type = ANY(:activities) AND a.is_enabled AND b.is_active ORDER BY b.id
""")

# A process that cannot connect does not overwrite the report of one that can.
_REPORT = text(f"""
    INSERT INTO botworker.connections AS old
        (platform, bot_id, account_id, problem, holder, lease_until)
    VALUES (:platform, :bot_id, :account_id, :problem, :me,
        now() + CASE WHEN :can_send THEN interval '{LEASE_SECONDS} s' ELSE interval '0' END)
    ON CONFLICT (platform, bot_id) DO UPDATE
    SET account_id = coalesce(excluded.account_id, old.account_id),
        problem = excluded.problem, holder = :me, lease_until = excluded.lease_until,
        leased_since = CASE WHEN old.lease_until > now() OR old.account_id IS NULL
            THEN old.leased_since ELSE now() END
    WHERE old.holder = :me OR old.lease_until <= now()
    RETURNING state
""")
_SAVE_STATE = text("""
    UPDATE botworker.connections SET state = state || CAST(:state AS jsonb)
    WHERE platform = :platform AND bot_id = :bot_id
""")


def enabled_accounts() -> list[Account]:
    platforms = {f"{name}_chat": platform for name, platform in installed_platforms().items()}
    with database.connect() as db:
        rows = db.execute(_ENABLED, {"activities": list(platforms)}).all()
        passing = list(passing_interests(db)) if rows else []
    accounts: list[Account] = []
    for kind, bot_id, username, stored, configs, language in rows:
        platform = platforms[kind]
        account = Account(
            platform.name, bot_id, username, platform.Config.parse({}), language=language
        )
        try:
            # Workers report other mistakes. Going offline for one would lose messages.
            account = replace(account, config=platform.Config.usable_part(stored))
            problem = _token_problem(account, accounts)
        except Invalid as error:
            problem = f"a setting is wrong: {labelled(error, platform.Config)}"
        digests = _digests(platform, configs.get(ScheduledPost.type))
        wanted = [one for _, one in interests_in(configs)]
        wanted += [one for id, _, one in passing if id == bot_id]
        wanted = [one for one in wanted if one.place.platform == platform.name]
        accounts.append(
            replace(account, digest_channels=digests, problem=problem, interests=tuple(wanted))
        )
    return accounts


def needs_gateway() -> bool:
    """Whether a token is set, which a bot uses now or may be given in a moment."""
    defaults = (platform.Config.parse({}) for platform in installed_platforms().values())
    configs = (account.config for account in enabled_accounts())
    return any(one.token for one in defaults) or any(not one.lacks() for one in configs)


def report(account: Account, account_id: str | None, problem: str | None, *, leases: bool) -> Any:
    """With `leases`, take or renew the bot's lease. Returns its state if we hold that."""
    values = {"platform": account.platform, "bot_id": account.bot_id, "me": process_name()}
    values |= {"account_id": account_id, "problem": problem, "can_send": leases}
    with database.connect() as db:
        state = db.scalar(_REPORT, values)
    return state if leases else None


def save_state(account: Account, state: Mapping[str, Any]) -> None:
    values = {"platform": account.platform, "bot_id": account.bot_id, "state": json.dumps(state)}
    with database.connect() as db:
        db.execute(_SAVE_STATE, values)


def release_leases(db: Connection) -> None:
    update = "UPDATE botworker.connections SET lease_until = now() WHERE holder = :me"
    db.execute(text(update), {"me": process_name()})


def _digests(platform: Platform, posts: Any) -> frozenset[str]:
    return frozenset(
        platform.channel_id(post.source.channel or "")
        for _, post in ScheduledPost().entries(posts)
        if isinstance(post, PostSchedule) and post.digest and post.source.platform == platform.name
    )


def _token_problem(account: Account, earlier: list[Account]) -> str | None:
    if lack := account.config.lacks():
        return str(lack)
    for other in earlier:
        if other.problem is None and other.config.login == account.config.login:
            what = "token" if hasattr(account.config, "token_env") else "login"
            return (
                f"@{other.username} uses this {what} already; each bot needs an account of its own"
            )
    return None
