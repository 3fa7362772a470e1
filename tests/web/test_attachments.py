import base64
import io
import json

import pytest
from PIL import Image
from playwright.sync_api import expect

from botworker.engine.files import CANNOT_SEE, CANNOT_SEE_SCANS
from botworker.operations.housekeeping import keep_house
from tests.operations.test_personal_data import tables_holding
from tests.support.files import SCAN, pdf, picture
from tests.support.provider import Fail, Say

FILES = "/api/chat/attachments"


def upload(person, content, name="file"):
    return person.http.post(FILES, files={"file": (name, content)})


def ask(site, person, bot, body, *contents):
    ids = [upload(person, content).json()["id"] for content in contents]
    draft = {"to_user_id": bot.user_id, "body": body, "attachments": ids}
    message = person.http.post("/api/chat/messages", json=draft).json()
    return site.turn_for(bot, message["id"]), ids


@pytest.mark.parametrize(
    ("name", "memory"), [("openai", "shared"), ("anthropic", "thread"), ("responses", "shared")]
)
def test_a_photo_is_upright_small_and_clean_and_a_follow_up_sees_it(web, site, name, memory):
    alice, bot, exif = web.person(), site.bot({"memory": memory}, provider=name), Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Telltale Camera"})
    bot.model.always(Say("A wall."))

    turn, _ = ask(site, alice, bot, "", picture((3000, 2000), "JPEG", exif=exif))
    site.ask(alice, bot, "Which colour?")

    [sent], again = bot.model.calls[0].images, bot.model.calls[1].images
    assert (turn.reply, again) == ("A wall.", [sent])
    assert (Image.open(io.BytesIO(sent)).size, b"Telltale" in sent) == ((683, 1024), False)
    assert tables_holding(site, base64.b64encode(sent)[100:160].decode()) == set()


def test_a_log_keeps_its_ends_a_pdf_is_read_and_both_pass_the_filters(web, site):
    steps = [
        {"class": "RegexFilterMiddleware", "config": config}
        for config in (
            {"pattern": "/hunter2/", "action": "rewrite", "replacement": "***"},
            {"pattern": "/spam/"},
        )
    ]
    bot, log = (
        site.bot(middleware=steps),
        "\ufeffstart hunter2\r\n" + "noise\r\n" * 9000 + "the end",
    )
    bot.model.always(Say("Seen."))

    turn, _ = ask(site, web.person(), bot, "Why?", log.encode(), pdf("one", "Page two"), b"spam")

    seen = bot.model.calls[0].text
    assert all(words in seen for words in ("start ***", "left out here", "the end", "Page two"))
    assert ("hunter2" in seen, "spam" in seen) == (False, False)
    partly, blocked, answer = turn.reply.split("\n\n")
    assert partly.startswith('I read only a part of "file": it is long')
    assert blocked == 'I couldn\'t read "file": my filters do not let its text through.'
    assert answer == "Seen."


def test_each_question_gets_its_own_part_of_a_long_file(web, site):
    alice, bot = web.person(), site.bot()
    bot.model.always(Say("Seen."))
    lines = [f"request {n} served" for n in range(9000)]
    lines[3100], lines[6100] = "ERROR the disk is full", "the walrus module was loaded"

    ask(site, alice, bot, "What happened?", "\n".join(lines).encode("utf-16"))
    site.ask(alice, bot, "Was walrus loaded?")

    first, second = (call.text for call in bot.model.calls)
    assert (lines[3100] in first, lines[6100] in first, lines[6100] in second) == (
        True,
        False,
        True,
    )


def test_tiles_and_scans_reach_the_model_and_what_has_no_room_is_named(web, site, db):
    alice, bot, blind = web.person(), site.bot(), site.bot()
    blind.model.refuses_images = Fail(404, message="No endpoints found that support image input")
    for one in (bot, blind):
        one.model.always(Say("Seen."))

    turn, ids = ask(site, alice, bot, "Read", picture((1280, 6000)), pdf("Text", *[SCAN] * 4))

    sent = [Image.open(io.BytesIO(image)) for image in bot.model.calls[0].images]
    assert [(one.format, one.width) for one in sent] == [("PNG", 900)] * 5 + [("JPEG", 768)] * 3
    assert turn.reply == (
        'I read only a part of "file": there was room for 3 of its 4 scanned pages.\n\nSeen.'
    )
    assert ask(site, alice, blind, "Read", pdf(SCAN))[0].reply == f"{CANNOT_SEE_SCANS}\n\nSeen."

    age = "UPDATE botworker.attachments SET created_at = now() - interval '31 days' WHERE id = %s"
    site.sql(age, ids[1])
    keep_house()
    assert site.value("SELECT pictures FROM botworker.attachments WHERE id = %s", ids[1]) is None


@pytest.mark.parametrize(
    ("refusal", "is_remembered"),
    [
        (
            Fail(
                400, message="Invalid content type. image_url is only supported by certain models."
            ),
            1,
        ),
        (Fail(404, message="No endpoints found that support image input"), 1),
        (Fail(500, message="image input is not supported - hint: provide the mmproj"), 1),
        (Fail(400, message="messages.0.content must be a string"), 0),
    ],
)
def test_with_a_blind_model_the_member_is_told_and_can_go_on(web, site, refusal, is_remembered):
    alice, bot = web.person(), site.bot()
    bot.model.refuses_images = refusal
    bot.model.always(Say("Hm."))

    turn, _ = ask(site, alice, bot, "What is this?", picture())

    assert (turn.reply, site.ask(alice, bot, "Fine.").reply) == (f"{CANNOT_SEE}\n\nHm.", "Hm.")
    assert ("cannot see it" in bot.model.calls[0].text, bot.model.rejected) == (
        True,
        2 - is_remembered,
    )


def test_an_image_is_reserved_at_its_models_own_bound(own_site, tmp_path):
    own_site.start("listener", "worker", AI_PRICE_OPENAI_INPUT_PER_MILLION_USD="1")
    (file := tmp_path / "a.png").write_bytes(picture())
    costs = []
    for model in ("usual", "gpt-4o-mini"):
        bot = own_site.bot(model=model)
        own_site.cli("chat", "--bot", bot.username, "--attach", file, "hi")
        costs.append(own_site.ledger(bot)[0].metadata_json["reserved_usd"])

    assert (costs[0] > 0.1024 + 0.0026, costs[1] - costs[0]) == (True, pytest.approx(0.023))


def test_what_is_past_a_limit_or_unreadable_is_refused_with_its_cause(web, site):
    alice, huge = web.person(), io.BytesIO()
    Image.new("1", (8000, 7000)).save(huge, "PNG")
    cases = {
        "larger than 10 MB": b"a" * 10_100_000,
        "52 million pixels": huge.getvalue(),
        "the limit is 100": pdf(*["page"] * 101),
        "holds no text": pdf(""),
        "damaged": picture((500, 500), "JPEG")[:900],
        "is no PDF": b"%PDF-1.4 nonsense",
        "only images": bytes(range(256)) * 4,
        "it is empty": b"",
    }
    for cause, content in cases.items():
        refusal = upload(alice, content)
        assert (refusal.status_code in (413, 422), cause in refusal.text) == (True, True), cause

    ids = [upload(alice, b"text").json()["id"] for _ in range(5)]
    for sender, attached in ((alice, ids), (web.person(), ids[:1]), (alice, [{"name": "a"}])):
        draft = {"to_user_id": alice.user_id, "body": "unsent", "attachments": attached}
        assert sender.http.post("/api/chat/messages", json=draft).status_code == 422
    assert not site.sql("SELECT 1 FROM chat_messages WHERE to_user_id = %s", alice.user_id)


def test_only_readers_of_the_message_fetch_a_file_and_never_as_a_page(web, site, db):
    alice, bot, page = web.person(), site.bot(), b"<html><script>alert('tapir')</script>"
    bot.model.always(Say("Seen."))
    _, [id] = ask(site, alice, bot, "Look", page)
    in_room = upload(alice, picture()).json()["id"]
    assert web.person().http.get(f"{FILES}/{in_room}").status_code == 404
    alice.http.post(
        "/api/chat/messages", json={"room_id": site.room(), "body": "", "attachments": [in_room]}
    )

    own = alice.http.get(f"{FILES}/{id}")

    assert (own.content, own.headers["content-type"]) == (page, "application/octet-stream")
    assert own.headers["content-disposition"].startswith("attachment")
    assert web.admin().http.get(f"{FILES}/{id}").status_code == 404
    assert web.person().http.get(f"{FILES}/{in_room}").headers["content-type"] == "image/png"

    age = "UPDATE botworker.attachments SET created_at = now() - interval '31 days' WHERE id = %s"
    site.sql(age, in_room)
    keep_house()
    assert alice.http.get(f"{FILES}/{in_room}").status_code == 404
    exported = json.loads(site.cli("users", "export", alice.username).stdout)["attachments"]
    assert base64.b64decode(exported[0]["content_base64"]) == page
    site.cli("users", "erase", alice.username, "--yes")
    assert tables_holding(site, "tapir") == set()


def test_files_are_picked_pasted_and_dropped_in_the_page(web, site, open_as):
    bot = site.bot()
    bot.model.always(Say("Seen."))
    page = open_as(web.person(), f"/chat?to_user_id={bot.user_id}")
    draft = page.get_by_label("Message", exact=True)
    expect(draft).to_be_enabled()
    deliver = """(target, [kind, name]) => {
        const data = new DataTransfer();
        data.items.add(new File([`text of ${name}`], name));
        const options = { clipboardData: data, dataTransfer: data, bubbles: true };
        target.dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options));
    }"""

    page.set_input_files("#picker", {"name": "a.bin", "mimeType": "a/b", "buffer": b"\0\0"})
    expect(page.get_by_role("alert")).to_contain_text("a.bin cannot be attached")
    page.set_input_files("#picker", {"name": "a.png", "mimeType": "a/b", "buffer": picture()})
    for kind, name in (("paste", "<b>.log"), ("drop", "c.log"), ("drop", "d.log")):
        draft.evaluate(deliver, [kind, name])
    page.get_by_role("button", name="Remove d.log").click()
    draft.press("Enter")

    expect(page.get_by_role("log")).to_contain_text("Seen.")
    page.reload()
    expect(page.get_by_role("img", name="a.png")).to_have_js_property("naturalWidth", 64)
    expect(page.get_by_role("link", name="<b>.log")).to_be_visible()
    call = bot.model.calls[0]
    assert (len(call.images), "text of c.log" in call.text, "d.log" in call.text) == (
        1,
        True,
        False,
    )
