import pytest

from botworker.knowledge.chunks import Chunk
from botworker.knowledge.citations import drawn_on, with_sources
from botworker.knowledge.gaps import is_for_the_docs

FEES = Chunk("fees.md", "Fees", "The membership fee is forty euros a year.", "https://x.example/f")
DISCOUNT = "Is there a student discount?"


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know.",
        "Sorry, I don’t know whether the membership fee is lower for students.",
        "The documentation does not mention a student discount on the membership fee. [1]",
        "The passages I have don't say. The membership fee is forty euros a year [1].",
        "The membership fee is forty euros [1]. I couldn't find anything on a student discount.",
        "Good question! A student discount isn't mentioned in the docs. The fee is forty [1].",
        "There is no mention of that among the membership fees [1].",
        "I'm not sure if the membership fee has one.",
        "Dazu habe ich leider keine Informationen. [1]",
        "La documentación no menciona descuentos. [1]",
        "A documentação não menciona descontos. [1]",
        "В документации об этом не сказано. [1]",
        "文档中没有提到学生折扣。 [1]",
        "学生割引については記載がありません。 [1]",
        "Please ask the treasurer.",
    ],
)
def test_an_answer_that_does_not_know_draws_on_nothing_and_gets_no_list(answer):
    assert drawn_on(answer, [FEES], DISCOUNT) == []
    assert with_sources(answer, [FEES], DISCOUNT) == answer.replace(" [1]", "")


@pytest.mark.parametrize(
    "answer",
    [
        "Forty.",
        "It is forty euros a year.",
        "The membership fee is forty euros [1]. The docs don't say when it is due.",
        "I don't know which plan you have, but the membership fee is forty euros [1].",
        "You do not pay monthly. The fee is yearly [1].",
    ],
)
def test_an_answer_may_also_say_what_it_does_not_know(answer):
    assert drawn_on(answer, [FEES], "What is the membership fee?") == [FEES]


def test_small_talk_and_asking_for_a_person_are_not_for_the_docs():
    others = ["Can I talk to a person please?", "i want a human", "thanks!", "who are you?"]
    questions = [DISCOUNT, "Can I talk to someone about renting the hall?", "I need a mod for maps"]
    assert list(filter(is_for_the_docs, others + questions)) == questions
