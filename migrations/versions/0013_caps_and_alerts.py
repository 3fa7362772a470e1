"""Caps for each member and for the site, costs by member, and alerts."""

from alembic import op

revision = "0013"
down_revision = "0012"

CAPS = """
-- `person` is `PLATFORM:ID`, or a plain word for calls that no member asked for. `estimated` is the
-- part of `spent` that is our guess, and not what the provider said.
CREATE TABLE botworker.member_usage (
    day date NOT NULL,
    bot_id integer NOT NULL,
    person text NOT NULL,
    calls bigint NOT NULL,
    spent numeric NOT NULL,
    estimated numeric NOT NULL,
    PRIMARY KEY (day, bot_id, person)
) WITH (fillfactor = 70);

INSERT INTO botworker.member_usage
SELECT CAST(r.created_at AT TIME ZONE 'UTC' AS date), t.bot_id,
    CASE WHEN t.mode <> 'normal' THEN 'playground' WHEN t.queue = 'scheduled' THEN 'schedules'
        ELSE coalesce(t.sender, 'events') END,
    count(*), sum(r.estimated_cost_usd),
    coalesce(sum(r.estimated_cost_usd) FILTER (WHERE r.metadata_json ->> 'cost_known' = 'false'), 0)
FROM botworker.attempts a
JOIN botworker.turns t ON t.id = a.turn_id JOIN public.ai_requests r ON r.id = a.request_id
GROUP BY 1, 2, 3;

CREATE TABLE botworker.exempt_members (person text PRIMARY KEY);

ALTER TABLE botworker.reservations
    ADD person text NOT NULL DEFAULT 'events', ADD is_guess boolean NOT NULL DEFAULT false;

-- Steps can make a system prompt far longer than the stored one. A refused turn records how long.
ALTER TABLE botworker.weekly_spend DROP exhausted_budget, ADD system_tokens integer;

CREATE FUNCTION botworker.forget_refusals() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE botworker.weekly_spend SET system_tokens = NULL
    WHERE bot_id = NEW.id AND system_tokens IS NOT NULL;
    -- With another budget, the money can run out another time.
    DELETE FROM botworker.notices WHERE bot_id = NEW.id AND key LIKE 'budget:%'
        AND NEW.weekly_budget_usd IS DISTINCT FROM OLD.weekly_budget_usd;
    RETURN NULL;
END $$;
CREATE TRIGGER botworker_forget_refusals AFTER UPDATE ON public.ai_bots
FOR EACH ROW EXECUTE FUNCTION botworker.forget_refusals();
"""

ALERTS = """
-- A problem becomes an incident once it has lasted until `opened_at`. `told` and `told_resolved`
-- hold the targets that have been sent each half of the news. `scope` says who can see it.
CREATE TABLE botworker.incidents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope text NOT NULL,
    key text NOT NULL,
    message text NOT NULL,
    opened_at timestamptz NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    resolved_at timestamptz,
    told text[] NOT NULL DEFAULT '{}',
    told_resolved text[] NOT NULL DEFAULT '{}'
);
CREATE UNIQUE INDEX incidents_open_once ON botworker.incidents (scope, key)
WHERE resolved_at IS NULL;

-- `target` is a hash, since the URL is a secret. Whoever moves `next_try_at` gets to send.
CREATE TABLE botworker.alert_targets (
    target text PRIMARY KEY,
    since timestamptz NOT NULL DEFAULT now(),
    next_try_at timestamptz NOT NULL DEFAULT now(),
    failures integer NOT NULL DEFAULT 0
);

ALTER TABLE botworker.processes ADD started_at timestamptz NOT NULL DEFAULT now();
"""

# Each statement in the function sees what was committed before it, so everything that is read after
# the lock on the bot's week is exact.
RESERVE = """
CREATE FUNCTION botworker.reserve(
    p_bot integer, p_turn bigint, p_token uuid, p_provider text, p_model text, p_amount numeric,
    p_tolerated_failures integer, p_share numeric, p_headroom numeric, p_seconds float8,
    p_person text, p_member_cap numeric, p_site_cap numeric, p_is_guess boolean,
    p_guest_cap numeric, OUT guest_spent numeric,
    OUT reservation bigint, OUT refusal text, OUT budget numeric, OUT spent numeric,
    OUT member_spent numeric, OUT site_spent numeric
) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    this_week date := botworker.week_of(now());
    model_key text := p_provider || '/' || p_model;
    circuit botworker.circuits;
    loss botworker.losses;
    held numeric;
    held_calls integer;
    member_held numeric;
    site_held numeric;
    guest_held numeric;
    allowance numeric;
BEGIN
    IF p_turn IS NOT NULL
        AND NOT EXISTS (SELECT FROM botworker.turns WHERE id = p_turn AND token = p_token)
    THEN
        refusal := 'lease';
        RETURN;
    END IF;
    SELECT weekly_budget_usd INTO budget FROM public.ai_bots WHERE id = p_bot;
    IF NOT FOUND THEN
        refusal := 'deleted';
        RETURN;
    END IF;
    -- A bad key fails quickly and for free, so only a bot that has a fallback avoids it.
    SELECT * INTO circuit FROM botworker.circuits WHERE model = model_key;
    IF circuit.failures > p_tolerated_failures
        AND (p_tolerated_failures = 0 OR NOT circuit.is_permanent)
    THEN
        refusal := 'circuit';
        RETURN;
    END IF;

    -- A cap that is not set leaves its sums NULL, and so refuses nothing. Spent and held are read
    -- in one statement, so a call that settles meanwhile is counted as exactly one of them.
    IF p_site_cap IS NOT NULL AND p_amount > 0 THEN
        PERFORM pg_advisory_xact_lock(hashtext('botworker.site_budget'));
        SELECT (SELECT coalesce(sum(u.spent), 0) FROM botworker.daily_usage u
                WHERE day >= this_week AND day < this_week + 7),
            (SELECT coalesce(sum(amount), 0) FROM botworker.reservations)
        INTO site_spent, site_held;
    END IF;
    LOOP
        SELECT w.spent, w.reserved INTO spent, held FROM botworker.weekly_spend w
        WHERE bot_id = p_bot AND week = this_week FOR NO KEY UPDATE;
        EXIT WHEN FOUND;
        INSERT INTO botworker.weekly_spend (bot_id, week) VALUES (p_bot, this_week)
        ON CONFLICT DO NOTHING;
    END LOOP;
    IF p_member_cap IS NOT NULL
        AND NOT EXISTS (SELECT FROM botworker.exempt_members WHERE person = p_person)
    THEN
        SELECT (SELECT coalesce(sum(u.spent), 0) FROM botworker.member_usage u
                WHERE day = CAST(now() AT TIME ZONE 'UTC' AS date)
                    AND bot_id = p_bot AND person = p_person),
            (SELECT coalesce(sum(amount), 0) FROM botworker.reservations
             WHERE bot_id = p_bot AND person = p_person)
        INTO member_spent, member_held;
    END IF;
    -- All who come by the same way as this person share this cap.
    IF p_guest_cap IS NOT NULL THEN
        SELECT (SELECT coalesce(sum(u.spent), 0) FROM botworker.member_usage u
                WHERE day = CAST(now() AT TIME ZONE 'UTC' AS date) AND bot_id = p_bot
                    AND split_part(person, ':', 1) = split_part(p_person, ':', 1)),
            (SELECT coalesce(sum(amount), 0) FROM botworker.reservations
             WHERE bot_id = p_bot AND split_part(person, ':', 1) = split_part(p_person, ':', 1))
        INTO guest_spent, guest_held;
    END IF;

    IF p_amount > 0 AND (reserve.spent + p_amount > budget OR site_spent + p_amount > p_site_cap
        OR member_spent + p_amount > p_member_cap OR guest_spent + p_amount > p_guest_cap)
    THEN
        refusal := 'spent';
        RETURN;
    ELSIF p_amount > 0 AND (reserve.spent + held + p_amount > budget
        OR site_spent + site_held + p_amount > p_site_cap
        OR guest_spent + guest_held + p_amount > p_guest_cap
        OR member_spent + member_held + p_amount > p_member_cap)
    THEN
        refusal := 'held';
        RETURN;
    END IF;

    -- Every call in flight may yet time out and be charged, so those count as losses to come.
    SELECT * INTO loss FROM botworker.losses
    WHERE bot_id = p_bot AND model = model_key AND week = this_week;
    allowance := p_share
        * (least(budget - reserve.spent, p_site_cap - site_spent) + coalesce(loss.usd, 0))
        - p_headroom - coalesce(loss.usd, 0);
    IF p_amount > 0 AND held + p_amount > allowance THEN
        SELECT coalesce(sum(amount), 0), count(*) INTO held, held_calls FROM botworker.reservations
        WHERE bot_id = p_bot AND provider = p_provider AND model = p_model;
        IF held + p_amount > allowance AND held_calls + coalesce(loss.calls, 0) >= 2 THEN
            -- With none in flight and no failure since the last probe, one call may find out.
            refusal := CASE WHEN held_calls > 0 THEN 'at_risk'
                WHEN circuit.failures > 0 AND circuit.is_paid THEN 'circuit' END;
            IF refusal IS NOT NULL THEN
                RETURN;
            END IF;
        END IF;
    END IF;

    UPDATE botworker.weekly_spend SET reserved = reserved + p_amount
    WHERE bot_id = p_bot AND week = this_week;
    INSERT INTO botworker.reservations
        (bot_id, turn_id, token, provider, model, amount, person, is_guess, expires_at)
    VALUES (p_bot, p_turn, p_token, p_provider, p_model, p_amount, p_person, p_is_guess,
        now() + make_interval(secs => p_seconds))
    RETURNING id INTO reservation;
END $$;
"""


def upgrade() -> None:
    for statements in (CAPS, ALERTS, RESERVE):
        op.execute(statements)
