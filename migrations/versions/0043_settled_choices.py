"""Tell when the choices of a post have been settled, so that its buttons can go."""

from alembic import op

revision = "0043"
down_revision = "0042"


def upgrade() -> None:
    # The choices of one post are about one thing. NULL is for those that never close.
    op.execute("""
        CREATE FUNCTION botworker.is_on_offer(choices jsonb) RETURNS boolean
        LANGUAGE plpgsql STABLE AS $$
        DECLARE
            command text := choices #>> '{0,command}';
            subject bigint := choices #>> '{0,subject}';
        BEGIN
            IF command IN ('approve', 'deny', 'withdraw') THEN
                RETURN EXISTS (
                    SELECT FROM botworker.approvals WHERE id = subject AND state = 'pending');
            ELSIF command IN ('answer', 'handback') THEN
                RETURN EXISTS (
                    SELECT FROM botworker.handovers WHERE id = subject AND state <> 'ended');
            ELSIF command IN ('post', 'drop') THEN
                RETURN EXISTS (
                    SELECT FROM botworker.open_questions q JOIN botworker.turns t ON t.id = turn_id
                    WHERE q.id = subject AND q.state = 'in_review' AND t.state <> 'done');
            ELSIF command IN ('keep', 'tell', 'discard') THEN
                RETURN EXISTS (
                    SELECT FROM botworker.knowledge_answers WHERE id = subject AND is_draft);
            END IF;
            RETURN NULL;
        END $$;

        CREATE FUNCTION botworker.announce_settled() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM pg_notify('botworker_settled', OLD.id::text);
            RETURN NULL;
        END $$;
        CREATE TRIGGER announce_settled AFTER UPDATE OF state ON botworker.approvals FOR EACH ROW
            WHEN (OLD.state = 'pending') EXECUTE FUNCTION botworker.announce_settled();
        CREATE TRIGGER announce_settled AFTER UPDATE OF state ON botworker.handovers FOR EACH ROW
            WHEN (NEW.state = 'ended') EXECUTE FUNCTION botworker.announce_settled();
        CREATE TRIGGER announce_settled AFTER UPDATE OF state ON botworker.open_questions
            FOR EACH ROW WHEN (OLD.state = 'in_review')
            EXECUTE FUNCTION botworker.announce_settled();
        CREATE TRIGGER announce_settled
            AFTER UPDATE OF is_draft OR DELETE ON botworker.knowledge_answers FOR EACH ROW
            WHEN (OLD.is_draft) EXECUTE FUNCTION botworker.announce_settled();

        CREATE OR REPLACE FUNCTION botworker.cancel_approvals() RETURNS trigger
        LANGUAGE plpgsql AS $$
        BEGIN
            UPDATE botworker.approvals a
            SET state = 'cancelled', reason = NEW.reason, is_announced = false
            WHERE turn_id = NEW.id AND state IN ('pending', 'approved') AND NOT EXISTS (
                SELECT FROM botworker.steps WHERE turn_id = NEW.id AND number = a.step);
            -- A draft closes with its turn too. A trigger of its own would cost every turn.
            IF NEW.activity = 'open_questions' THEN
                PERFORM pg_notify('botworker_settled', id::text) FROM botworker.open_questions
                WHERE turn_id = NEW.id AND state = 'in_review';
            END IF;
            RETURN NEW;
        END $$;

        ALTER TABLE botworker.offers ADD is_to_be_removed boolean NOT NULL DEFAULT false;
        CREATE INDEX offers_to_be_removed ON botworker.offers (bot_id) WHERE is_to_be_removed;
        CREATE INDEX offers_by_subject ON botworker.offers ((choices #>> '{0,subject}'))
    """)
