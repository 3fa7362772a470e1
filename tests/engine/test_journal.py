import json

from tests.operations.test_personal_data import tables_holding
from tests.support.provider import Say
from tests.support.waiting import wait_for


def killed_after_the_answer(site):
    """The worker dies between the model's answer and the reply."""
    site.env["BOTWORKER_LEASE_SECONDS"] = "2"
    _, worker = site.start("listener", "worker")
    marker = site.folder / "answered"
    name = "tests.middleware.custom_steps.HangOnceAfterTheModel"
    bot = site.bot({"middleware": [{"class": name, "config": {"marker": str(marker)}}]})
    user = site.user()
    bot.model.then(Say("The paid answer"))
    message = site.send(user, bot, "hi")
    wait_for(marker.exists, "the model's answer")
    worker.kill()
    return bot, user, message


def test_after_a_crash_the_stored_answer_is_posted_and_not_paid_for_again(own_site):
    bot, _, message = killed_after_the_answer(own_site)

    own_site.spawn("worker")

    turn = own_site.turn_for(bot, message)
    assert (turn.crashes, own_site.replies(bot)) == (1, ["The paid answer!"])
    assert (len(bot.model.calls), len(own_site.ledger(bot))) == (1, 1)
    assert own_site.sql("SELECT 1 FROM botworker.steps") == []


def test_the_journal_is_exported_and_erased(own_site):
    _, user, _ = killed_after_the_answer(own_site)

    [turn] = json.loads(own_site.cli("users", "export", user.username).stdout)["turns"]
    own_site.cli("users", "erase", user.username, "--yes")

    assert turn["journal"][0]["answer"]["parts"][0]["text"] == "The paid answer"
    assert tables_holding(own_site, "The paid answer") == set()
