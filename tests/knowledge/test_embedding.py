import threading

import pytest

from botworker.knowledge.conversation import is_small_talk
from botworker.knowledge.embedding import MODEL, MULTILINGUAL_MODEL, embed
from botworker.knowledge.languages import model_for
from botworker.knowledge.onnx_model import OnnxModel


def test_a_vector_does_not_depend_on_the_texts_beside_it():
    alone, in_company = embed(["When do we meet?"]), embed(["When do we meet?", "chess " * 300])

    assert (alone[0] == in_company[0]).all()


def test_a_crowd_runs_the_model_on_one_thread(monkeypatch):
    threads, run = set(), OnnxModel.embed

    def recorded(model, texts):
        threads.add(threading.current_thread())
        return run(model, texts)

    monkeypatch.setattr(OnnxModel, "embed", recorded)
    crowd = [threading.Thread(target=embed, args=(["chess " * 90],)) for _ in range(10)]
    for member in crowd:
        member.start()
    for member in crowd:
        member.join()

    assert len(threads) == 1


ENGLISH = "Membership costs forty euros a year, and the club meets every Tuesday evening."
LISTING = "```sh\nsudo apt-get install los-datos && ./configure --sans-serif\n```"


@pytest.mark.parametrize(
    "foreign",
    [
        "Die Mitgliedschaft kostet vierzig Euro im Jahr.",
        "La cuota es de cuarenta euros al año, y nos reunimos los martes.",
        "Членский взнос составляет сорок евро в год.",
        "会費は年間四十ユーロで、毎週火曜日に集まります。",
    ],
)
@pytest.mark.slow
def test_documents_in_another_language_get_the_multilingual_model(foreign):
    assert model_for([foreign, foreign, ENGLISH, LISTING]) == MULTILINGUAL_MODEL


def test_code_tables_and_one_foreign_page_leave_the_english_model():
    table = "| name | price |\n| Kayak | 40 |\n| Canoe | 30 |"
    others = [LISTING, table, "Anna Schmidt, Giovanni Rossi"] * 9
    assert model_for([*[ENGLISH] * 9, *others, "Wir treffen uns jeden Dienstag."]) == MODEL


def test_pleasantries_in_other_languages_are_small_talk_and_their_questions_are_not():
    pleasant = "Guten Morgen|Danke schön!|Wie geht's?|¡Buenos días a todos!|Merci beaucoup|Bom dia"
    pleasant += "|Спасибо большое!|谢谢你|早上好！|ありがとうございます"
    asking = "Morgen?|Guten Morgen, was kostet das?|Hola, ¿cuánto cuesta?|你好，会费是多少？"
    assert [one for one in pleasant.split("|") if not is_small_talk(one)] == []
    assert [one for one in asking.split("|") if is_small_talk(one)] == []
