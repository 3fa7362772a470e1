import pytest

pytestmark = pytest.mark.quick

SEND = "INSERT INTO chat_messages (from_user_id, to_user_id, body) VALUES (%s, %s, %s)"


def test_a_message_that_commits_after_a_later_one_is_answered(site):
    bot, early, late = site.bot(), site.user(), site.user()

    with site.connect() as slow:
        slow.execute(SEND, (early.user_id, bot.user_id, "early"))
        site.ask(late, bot, "late")

    site.finished(bot, 2)
    assert site.replies(bot) == ["re: late", "re: early"]


def test_a_message_that_is_rolled_back_makes_no_turn(site):
    bot, user = site.bot(), site.user()
    with site.connect() as undone:
        undone.execute(SEND, (user.user_id, bot.user_id, "never"))
        undone.rollback()

    site.ask(user, bot, "hi")

    assert len(site.turns(bot)) == 1


def test_a_bot_created_in_the_transaction_of_its_message_answers(site):
    account, user = site.user("newborn", is_system=True), site.user()
    site.ask(user, site.bot(), "the listener has a roster now")

    with site.connect() as together:
        together.execute(
            """WITH bot AS (INSERT INTO ai_bots (user_id, name) VALUES (%s, 'Newborn') RETURNING id)
            INSERT INTO ai_bot_activities (bot_id, activity_type)
            SELECT id, 'local_chat' FROM bot""",
            (account.user_id,),
        )
        together.execute(SEND, (user.user_id, account.user_id, "hi"))

    [bot] = site.sql("SELECT id, name AS username FROM ai_bots WHERE user_id = %s", account.user_id)
    site.finished(bot, 1)
    assert site.replies(account) == ["re: hi"]


def test_a_role_that_may_only_insert_messages_gets_an_answer(site):
    bot, user = site.bot(), site.user()
    role = user.username
    site.sql(f"CREATE ROLE {role}")
    site.sql(f"GRANT INSERT ON chat_messages TO {role}")
    site.sql(f"GRANT USAGE ON chat_messages_id_seq TO {role}")

    with site.connect() as limited:
        limited.execute(f"SET ROLE {role}")
        limited.execute(SEND, (user.user_id, bot.user_id, "hi"))

    site.finished(bot, 1)
    assert site.replies(bot) == ["re: hi"]


def test_an_event_that_arrives_twice_is_answered_once(site):
    bot, user = site.bot(), site.user()
    site.ask(user, bot, "one")

    site.sql(
        """INSERT INTO botworker.inbox (activity, key, payload)
        SELECT activity, event_key, event FROM botworker.turns WHERE bot_id = %s""",
        bot.id,
    )

    site.ask(user, bot, "two")
    assert site.replies(bot) == ["re: one", "re: two"]
