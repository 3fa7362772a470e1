"""Give what a bot does unasked a share of the budget, and count its posts."""

from alembic import op

revision = "0029"
down_revision = "0028"

CHANGES = """
CREATE TABLE botworker.unasked_posts (
    turn_id bigint PRIMARY KEY,
    bot_id integer NOT NULL,
    is_rehearsal boolean NOT NULL,
    posted_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX unasked_posts_by_bot ON botworker.unasked_posts (bot_id, posted_at);

DROP FUNCTION botworker.reserve;
CREATE FUNCTION botworker.reserve(
    p_bot integer, p_turn bigint, p_token uuid, p_provider text, p_model text, p_amount numeric,
    p_tolerated_failures integer, p_share numeric, p_headroom numeric, p_seconds float8,
    p_person text, p_member_cap numeric, p_site_cap numeric, p_is_guess boolean,
    p_guest_cap numeric, p_unasked_share numeric DEFAULT NULL,
    OUT guest_spent numeric, OUT reservation bigint, OUT refusal text, OUT budget numeric,
    OUT spent numeric, OUT member_spent numeric, OUT site_spent numeric,
    OUT unasked_spent numeric, OUT site_unasked_spent numeric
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
    unasked_held numeric;
    site_unasked_held numeric;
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
    -- Under a site's cap, what all bots do unasked must leave members their part of that too.
    IF p_unasked_share IS NOT NULL THEN
        WITH used AS (
            SELECT bot_id, u.spent AS paid, 0 AS pending FROM botworker.member_usage u
            WHERE day = ANY(ARRAY(SELECT this_week + generate_series(0, 6)))
                AND bot_id = ANY(ARRAY(
                    SELECT id FROM public.ai_bots WHERE id = p_bot OR p_site_cap IS NOT NULL))
                AND person IN ('schedules', 'unasked')
            UNION ALL
            SELECT bot_id, 0, amount FROM botworker.reservations
            WHERE person IN ('schedules', 'unasked')
        )
        SELECT coalesce(sum(paid) FILTER (WHERE bot_id = p_bot), 0),
            coalesce(sum(pending) FILTER (WHERE bot_id = p_bot), 0),
            CASE WHEN p_site_cap IS NOT NULL THEN coalesce(sum(paid), 0) END,
            coalesce(sum(pending), 0)
        INTO unasked_spent, unasked_held, site_unasked_spent, site_unasked_held FROM used;
    END IF;

    IF p_amount > 0 AND (reserve.spent + p_amount > budget OR site_spent + p_amount > p_site_cap
        OR member_spent + p_amount > p_member_cap OR guest_spent + p_amount > p_guest_cap
        OR unasked_spent + p_amount > p_unasked_share * budget
        OR site_unasked_spent + p_amount > p_unasked_share * p_site_cap)
    THEN
        refusal := 'spent';
        RETURN;
    ELSIF p_amount > 0 AND (reserve.spent + held + p_amount > budget
        OR site_spent + site_held + p_amount > p_site_cap
        OR guest_spent + guest_held + p_amount > p_guest_cap
        OR unasked_spent + unasked_held + p_amount > p_unasked_share * budget
        OR site_unasked_spent + site_unasked_held + p_amount > p_unasked_share * p_site_cap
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
    op.execute(CHANGES)
