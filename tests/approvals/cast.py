"""A bot whose tool needs a yes, with a member, a staff room and a file that counts the runs."""

from tests.support.provider import use
from tests.support.waiting import wait_for
from tests.tools.custom_tools import NOTE, lines_in


class Scene:
    def __init__(self, site, folder, rule="moderator", *, config=None, member=None, **settings):
        self.site, self.file = site, folder / "runs"
        self.staff_room, self.member = site.room(), member or site.user()
        settings = {"staff_place": f"local:{self.staff_room}"} | settings
        self.bot = site.bot(config, tools=[{"name": NOTE, "approval": rule}], **settings)

    def call(self, result="noted"):
        return use("Note", file=str(self.file), result=result)

    def ask(self, result="noted", *, room=None):
        """Have the member ask for a call, and return its request once the turn has paused."""
        self.bot.model.then(self.call(result))
        body = f"@{self.bot.username} do it" if room else "do it"
        return self.request_for(self.site.send(self.member, room or self.bot, body))

    def request_for(self, message_id):
        query = """SELECT a.*, t.event_key AS message_id FROM botworker.approvals a
            JOIN botworker.turns t ON t.id = a.turn_id
            WHERE t.bot_id = %s AND event_key = %s AND t.state = 'paused' ORDER BY a.id DESC"""
        return wait_for(lambda: self.site.sql(query, self.bot.id, str(message_id)), "a request")[0]

    def ended(self, request):
        return self.site.turn_for(self.bot, request.message_id)

    def now(self, request):
        return self.site.sql("SELECT * FROM botworker.approvals WHERE id = %s", request.id)[0]

    @property
    def runs(self):
        return [line["result"] for line in lines_in(self.file)]

    def told(self, words, *, staff=False):
        """Wait for the bot's messages with these words, to the member or in the staff room."""
        query = """SELECT body FROM chat_messages WHERE from_user_id = %s AND strpos(body, %s) > 0
            AND (room_id IS NOT DISTINCT FROM %s) = %s ORDER BY id"""
        values = self.bot.user_id, words, self.staff_room, staff
        return [row.body for row in wait_for(lambda: self.site.sql(query, *values), repr(words))]
