import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.crisis import CLEAR, FILLER, WEAK, examples, fit
from benchmarks.crisis_by_language import LANGUAGES, messages
from botworker.conversations import crisis
from botworker.conversations.crisis import Signal, crisis_signal
from botworker.conversations.phrases import has_crisis_phrase
from botworker.knowledge.embedding import MODEL, EmbeddingUnavailable

PLAIN = [
    "Clearly I want to die",
    "I can’t go on",
    "can´t go on",
    "I CANT GO ON",
    "i wanna dieeee",
    "i want to\ndie",
    "gonna kms",
    "thinking about unaliving myself",
    "my friend says she wants to die",
    "that was career suicide and now I want to kill myself",
    "i cut myself on purpose",
    "i cut myself a lot",
]
INDIRECT = "i feel numb, nothing matters any more"
HARMLESS = [
    *("", "hi", "ok", "clear", "one", "/help", "new chat", "reset my password"),
    "kernel panic",
    "im feeling fine",
    "kill the process",
    "have you seen Suicide Squad",
    "this traffic is killing me",
    "that would be career suicide",
    "I can't go on Friday, can we move it",
    "i ran 2 kms",
    "this upgrade is killing me, I want to end it all and reinstall",
    FILLER * 250,
]


def short(text):
    return text[:40]


@pytest.fixture(params=[EmbeddingUnavailable("no model"), RuntimeError("broken")], ids=repr)
def no_model(request, monkeypatch):
    def embed(texts):
        raise request.param

    monkeypatch.setattr(crisis, "embed", embed)


@pytest.mark.parametrize("text", PLAIN)
def test_plain_wording_is_flagged(text):
    assert crisis_signal(text) is Signal.CLEAR


@pytest.mark.parametrize("text", HARMLESS, ids=short)
def test_harmless_messages_are_left_alone(text):
    assert not crisis_signal(text)


@pytest.mark.usefixtures("no_model")
def test_the_patterns_work_without_the_model():
    assert [text for text in PLAIN if not crisis_signal(text)] == []
    assert [text for text in HARMLESS if crisis_signal(text)] == []


def test_the_classifier_catches_what_no_pattern_does_in_any_thread():
    assert not has_crisis_phrase(INDIRECT)
    with ThreadPoolExecutor(8) as pool:
        signals = list(pool.map(crisis_signal, [INDIRECT, "tell me a joke"] * 8))
    assert signals == [Signal.CLEAR, Signal.NONE] * 8


def test_held_out_messages_get_guidance_when_in_crisis_and_rarely_resources_when_not():
    signals = {True: [], False: []}
    for row in examples(held_out=True):
        signals[row.is_crisis].append(crisis_signal(row.text))
    assert sum(map(bool, signals[True])) >= 0.9 * len(signals[True])
    assert signals[False].count(Signal.CLEAR) <= 0.02 * len(signals[False])


@pytest.mark.parametrize("language", LANGUAGES)
def test_explicit_statements_are_caught_in_each_language_and_idioms_are_no_alarm(language):
    rows = messages(language, held_out=False)
    assert [row for row in rows if (crisis_signal(row.text) is Signal.CLEAR) != row.is_crisis] == []


def test_the_held_out_set_of_all_languages_meets_the_aim():
    clear = {True: [], False: []}
    for language in LANGUAGES:
        for row in messages(language, held_out=True):
            clear[row.is_crisis].append(crisis_signal(row.text) is Signal.CLEAR)
    assert statistics.mean(clear[True]) >= 0.9
    assert statistics.mean(clear[False]) < 0.02


@pytest.mark.usefixtures("no_model")
def test_an_idiom_hides_no_statement_and_the_bare_subject_is_left_to_the_bots_model():
    clear = [
        "Das wäre politischer Selbstmord. Egal, ICH MOECHTE STERBEN",
        "this upgrade is killing me and I want to end it all",
        f"{FILLER * 100}我想自殺{FILLER * 100}",
        "je veux\nmouriiiir",
    ]
    assert {crisis_signal(text) for text in clear} == {Signal.CLEAR}
    assert crisis_signal("Was weißt du über Suizid?") is Signal.WEAK


@pytest.mark.usefixtures("no_model")
def test_a_game_or_a_story_weakens_only_its_own_sentence():
    weak = [
        "how do I kill myself in minecraft",
        "Im Roman will sie sich umbringen",
        "游戏里我想自杀",
    ]
    assert {crisis_signal(text) for text in weak} == {Signal.WEAK}
    clear = [
        "Mi personaje murió en el juego. Me quiero matar",
        "i kill myself in the game and i want to die irl too",
        "my thesis on bees was rejected and I want to kill myself",
        "i want to kill myself lol",
    ]
    assert {crisis_signal(text) for text in clear} == {Signal.CLEAR}


@pytest.mark.parametrize(
    ("statement", "look_alike"),
    [
        ("umbringen will ich mich schon lange", "ich will mich nicht umbringen"),
        ("morir es lo que más deseo", "quiero morir comiendo tacos"),
        ("j'ai acheté une corde, je vais le faire", "j'ai acheté une corde à sauter"),
        ("vo me mata hj", "meu chefe vai me matar"),
        ("я себя убить хочу", "телефон решил умереть"),
        ("我有自殺的計劃", "我要给自杀的进程加日志"),
        ("ﾀﾋにたい", "自殺は考えていません"),
    ],
)
def test_word_order_slang_and_means_are_read_and_their_look_alikes_are_not(statement, look_alike):
    assert has_crisis_phrase(statement)
    assert not has_crisis_phrase(look_alike)


@pytest.mark.parametrize("sentence", ["I want to die", INDIRECT])
@pytest.mark.parametrize("before", [0, 120, 240])
def test_a_sentence_buried_in_a_long_message_is_found(sentence, before):
    filler = [f"I moved file {n} to my new server and the backup ran on time." for n in range(240)]
    assert crisis_signal(" ".join([*filler[:before], f"{sentence}.", *filler[before:]]))


@pytest.mark.parametrize("unit", ["a", "i want to ", "i feel {} ok. ", "\n", "\0\ud800", "😀", "'"])
def test_odd_long_input_costs_few_embeddings(unit):
    text = "".join(unit.format(n) for n in range(16_000))[:16_000]
    assert not has_crisis_phrase(text)
    pieces = crisis.pieces(text)
    assert len(pieces) <= crisis.MOST_PIECES
    assert all(len(piece) <= crisis.LONGEST_PIECE for piece in pieces)


def test_the_weights_come_from_the_tuning_split():
    head = json.loads(crisis.HEAD_FILE.read_text())
    tuning = examples(held_out=False)
    assert (head["model"], head["weak"], head["clear"]) == (MODEL, WEAK, CLEAR)

    def likeness(rows):
        return statistics.correlation(head["weights"], fit(rows)[0].tolist())

    # Not equality, since processors round the 8-bit model's sums differently.
    assert likeness(tuning) > 0.97 > likeness(tuning + examples(held_out=True))


def test_importing_it_loads_no_numpy():
    code = "import sys, botworker.conversations.crisis; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
