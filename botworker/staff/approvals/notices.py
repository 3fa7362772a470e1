"""What the asker and the moderators are told about a request. Each notice is posted once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlalchemy import Connection, text

from botworker.activities.posts import post_back
from botworker.bots.languages import speaking_as
from botworker.core.event import Choice
from botworker.core.language import N_, retold, tr
from botworker.staff.approvals.arguments import code_blocks, code_span
from botworker.staff.approvals.records import COLUMNS, Request, State
from botworker.staff.place import is_open_room, staff_place_of, tell_staff
from config.settings import public_url

TO_STAFF = N_("Request {id}: {asker} asks in {place} to run {tool} with these arguments:")
TO_STAFF_UNASKED = N_("Request {id}: for {place}, I would like to run {tool} with these arguments:")
TO_OPEN_ROOM = N_(
    "Request {id}: someone asks in a private chat to run {tool}. "
    "Every member can read this room, so the name and the arguments are only on its page."
)
FROM_ELSEWHERE = N_(
    "Request {id} waits at <{page}>. It is not shown here, where every member can read."
)
ASKED_AT = N_("The message: <{link}>")
DETAILS = N_("In the web app: <{link}>")
CONFIRM = N_("Request {id}: shall I run {tool} with these arguments?")
WAITS = N_(
    "Request {id}: {tool} needs a moderator's yes, so I have asked for one. "
    "We can go on talking meanwhile."
)
WAITS_IN_PRIVATE = N_(
    "Request {id}: {tool} needs a moderator's yes, so I have asked for one. We can go on talking "
    "meanwhile. The moderators see your name and these arguments, and nothing else of this chat:"
)
CONTINUED = N_("Request {id}, part {part} of {parts}:")

DENIED_BECAUSE = N_(
    "Request {id} was denied by {decider}, so {tool} was not run. The reason: {reason}"
)
OUTCOMES: dict[str, str] = {
    State.APPROVED: N_("Request {id} was approved by {decider}."),
    State.DENIED: N_("Request {id} was denied by {decider}, so {tool} was not run."),
    State.WITHDRAWN: N_("Request {id} was withdrawn, so {tool} was not run."),
    State.EXPIRED: N_(
        "Request {id} has expired, because nobody decided in time. {tool} was not run."
    ),
    State.CANCELLED: N_(
        "Request {id} is closed, as I could not go on with it. {tool} was not run."
    ),
}
RESTORED = "the site was restored from a backup"
CLOSED_BY_RESTORE = N_(
    "Request {id} is closed, because this site was restored from a backup. "
    "I cannot tell whether {tool} was run after that backup was taken."
)

_TAKE_UNANNOUNCED = text(f"""
    UPDATE botworker.approvals a SET is_announced = true WHERE id = ANY(ARRAY(
        SELECT id FROM botworker.approvals WHERE NOT is_announced
        ORDER BY id LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED
    )) RETURNING {COLUMNS}
""")


def announce_request(db: Connection, request: Request, *, is_private: bool) -> None:
    withdraw = Choice(tr("Withdraw"), "withdraw", request.id, "❌")
    if not request.is_for_staff:
        confirm = Choice(tr("Confirm"), "approve", request.id, "✅")
        _tell_asker(db, request, "asker", _with_arguments(CONFIRM, request), [confirm, withdraw])
        return
    waits = _with_arguments(WAITS_IN_PRIVATE, request) if is_private else [_filled(WAITS, request)]
    _tell_asker(db, request, "asker", waits, [withdraw])
    details, place = tr(DETAILS, link=link_to(request)), staff_place_of(db, request.bot_id)
    if is_private and is_open_room(place):
        _tell_staff(db, request, "staff", [f"{_filled(TO_OPEN_ROOM, request)}\n{details}"])
        return
    if is_open_room(place) and request.origin and not is_open_room(request.origin.event.place):
        # Its channel on another platform may be closed to the members of the web chat.
        words = tr(FROM_ELSEWHERE, id=request.id, page=link_to(request))
        _tell_staff(db, request, "staff", [words])
        return
    posts = _with_arguments(TO_STAFF if request.person else TO_STAFF_UNASKED, request)
    if not is_private and request.origin and (link := request.origin.event.link):
        posts[-1] += "\n" + tr(ASKED_AT, link=link)
    posts[-1] += "\n" + details
    approve = Choice(tr("Approve"), "approve", request.id, "✅")
    _tell_staff(
        db, request, "staff", posts, [approve, Choice(tr("Deny"), "deny", request.id, "❌")]
    )


def announce_outcome(
    db: Connection, request: Request, *, to_asker: bool = True, to_staff: bool = True
) -> None:
    """After a yes, the asker gets the answer itself."""
    name = request.state
    with speaking_as(db, request.bot_id):
        if to_asker and request.state != State.APPROVED:
            _tell_asker(db, request, f"asker:{name}", [outcome_of(request)])
        if to_staff and request.is_for_staff:
            # The reason is for the asker, and may repeat what the staff place has not been shown.
            shown = replace(request, reason=None) if name == State.DENIED else request
            _tell_staff(db, request, f"staff:{name}", [outcome_of(shown)])


def announce_cancelled(db: Connection) -> None:
    """The trigger `cancel_approvals` closes the requests of a turn that ends, and cannot post."""
    for row in db.execute(_TAKE_UNANNOUNCED).mappings().all():
        if row["bot"]:
            announce_outcome(db, Request(**row))


def outcome_of(request: Request) -> str:
    if request.state == State.PENDING:  # It is past its time, and its turn has yet to notice.
        return _filled(OUTCOMES[State.EXPIRED], request)
    if request.state == State.DENIED and request.reason:
        return _filled(DENIED_BECAUSE, request)
    is_in_doubt = request.state == State.CANCELLED and request.reason == RESTORED
    return _filled(CLOSED_BY_RESTORE if is_in_doubt else OUTCOMES[request.state], request)


def link_to(request: Request) -> str:
    return f"{public_url()}/admin/approvals/{request.id}"


def _filled(sentence: str, request: Request) -> str:
    return tr(
        sentence,
        id=request.id,
        tool=code_span(request.tool.rpartition(":")[2]),
        asker=code_span(f"{request.username or '?'} ({request.person})"),
        place=code_span(retold(request.place_name)),
        decider=code_span(request.decider_name or "?"),
        reason=request.reason,
    )


def _with_arguments(sentence: str, request: Request) -> list[str]:
    first, *rest = blocks = code_blocks(request.arguments)
    return [f"{_filled(sentence, request)}\n{first}"] + [
        f"{tr(CONTINUED, id=request.id, part=part, parts=len(blocks))}\n{block}"
        for part, block in enumerate(rest, 2)
    ]


def _tell_asker(
    db: Connection, request: Request, name: str, posts: list[str], choices: Sequence[Choice] = ()
) -> None:
    if origin := request.origin:
        for key, words, offered in _keyed(request, name, posts, choices):
            why = f"it told the asker of request {request.id}"
            post_back(db, origin, words, key=key, why=why, choices=offered)


def _tell_staff(
    db: Connection, request: Request, name: str, posts: list[str], choices: Sequence[Choice] = ()
) -> None:
    for key, words, offered in _keyed(request, name, posts, choices):
        why = f"it told the staff of request {request.id}"
        tell_staff(
            db, request.bot_id, words, key=key, why=why, choices=offered, about=request.person
        )


def _keyed(
    request: Request, name: str, posts: list[str], choices: Sequence[Choice]
) -> Iterator[tuple[str, str, Sequence[Choice]]]:
    """The choices come with the last post, once all of the arguments have been shown."""
    for part, words in enumerate(posts):
        yield (
            f"approval:{request.id}:{name}:{part}",
            words,
            choices if part == len(posts) - 1 else (),
        )
