import json
from pathlib import Path

import pcre2
import pytest

from botworker.middleware.pcre.matching import MatchFailed, matches, replace
from botworker.middleware.pcre.syntax import BadPattern

CASES = json.loads(Path(__file__).with_name("pcre-cases.json").read_text())


def regex(pattern, action="abort", replacement="", **entry):
    config = {"pattern": pattern, "action": action, "replacement": replacement}
    return {"class": "RegexFilterMiddleware", "config": config, **entry}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["pattern"])
def test_gives_phps_answer(case):
    if not case["valid"]:
        with pytest.raises(BadPattern):
            matches(case["pattern"], case["subject"])
        return
    assert matches(case["pattern"], case["subject"]) == case["matches"]
    assert replace(case["pattern"], case["replacement"], case["subject"]) == case["result"]


@pytest.mark.parametrize(
    ("pattern", "replacement", "subject", "result"),
    [
        ("/x*/", "-", "axb", "-a--b-"),
        ("//u", "|", "é🙂", "|é|🙂|"),
        ("  <a<b>>i", "x", "A<B>", "x"),
        (r"/(?'n'a)\k<n>\g{1}/", "[$1]", "aaa", "[a]"),
        (r"/a{e}/", "x", "a{e}", "x"),
        (r"/(a)(?<b>b)/n", "$1", "ab", "b"),
        (r"/(?<n>a)|(?<n>b)/J", "x", "ab", "xx"),
        ("/a/A", "-", "aaba", "--ba"),
        ("/(a)/", r"\\$1 \0 $a ${b}", "a", r"\a a $a ${b}"),
        (r"/\xC3/", "", "aéb", "ab"),
        ("/^(a|b)*$/", "ok", "ab" * 8000, "ok"),
    ],
    ids=lambda value: value[:12],
)
def test_follows_the_syntax_beyond_the_list(pattern, replacement, subject, result):
    assert replace(pattern, replacement, subject) == result


@pytest.mark.parametrize("pattern", ["", "/a", "/a/b/", "/a/g", "(a", "\\a\\", "/" + "a" * 10_001])
def test_rejects_what_php_rejects(pattern):
    with pytest.raises(BadPattern):
        matches(pattern, "a")


def test_a_catastrophic_pattern_is_stopped_and_the_next_one_works():
    with pytest.raises(MatchFailed, match="stopped"):
        matches(r"/(\w+\s?)+$/", ("a" * 18 + "!") * 800)
    assert matches("/a/", "a")


def test_each_action_through_a_worker(site):
    steps = [
        regex("/^!nobot/i"),
        regex("/ping/", "reply", "pong"),
        regex(r"/\d{4}/", "rewrite", "####"),
    ]
    bot, user = site.bot({"middleware": steps}, context_messages=0), site.user()

    aborted = site.ask(user, bot, "!NoBot hush")
    assert (aborted.outcome, aborted.reply) == ("silent", None)
    assert aborted.reason == "step 1 (RegexFilterMiddleware) aborted"
    assert site.ask(user, bot, "say ping now").reply == "say pong now"
    assert site.ask(user, bot, "my pin is 1234").reply == "re: my pin is ####"
    assert len(bot.model.calls) == 1


def test_an_invalid_pattern_is_skipped_but_a_stopped_one_lets_nothing_through(site):
    bot = site.bot({"middleware": [regex("/(/"), regex("/^(a+)+$/")]})

    assert site.ask(site.user(), bot, "hello").reply == "re: hello"
    stopped = site.ask(site.user(), bot, "a" * 60 + "!")

    assert stopped.outcome == "failed"
    assert "step 2 (RegexFilterMiddleware) failed: the pattern was stopped" in stopped.reason
    assert len(bot.model.calls) == 1
    assert "invalid_pattern_skipped" in site.logs()


def test_the_private_compile_function_is_still_needed_and_works():
    """Once the public function matches this too, use it and loosen the pin on pcre2."""
    assert pcre2.compile(r"\x{1F642}").search("🙂") is None
    assert matches(r"/\x{1F642}/u", "🙂")
