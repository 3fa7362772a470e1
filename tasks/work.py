"""The tasks. Arguments and results carry ids only, because Flower and Redis show them."""

from botworker import database
from botworker.bots.roster import refresh_rosters
from botworker.engine.run import run_turn
from botworker.operations.housekeeping import keep_house
from tasks.application import KEEP_HOUSE, POLL_FEED, REFRESH_BOTS, RUN_TURN, app


@app.task(name=RUN_TURN)
def run_turn_task(turn_id: int) -> None:
    # The listener's sweep brings the turn back once Postgres is.
    with database.outage_logged(turn=turn_id):
        run_turn(turn_id)


@app.task(name=POLL_FEED)
def poll_feed_task(feed_id: int) -> None:
    from botworker.activities.announcements.feed_poll import poll  # Only a site with feeds pays.

    with database.outage_logged(task=POLL_FEED):
        poll(feed_id)


@app.task(name=REFRESH_BOTS)
def refresh_bots_task() -> None:
    with database.outage_logged(task=REFRESH_BOTS):
        refresh_rosters()


@app.task(name=KEEP_HOUSE)
def keep_house_task() -> None:
    with database.outage_logged(task=KEEP_HOUSE):
        keep_house()
