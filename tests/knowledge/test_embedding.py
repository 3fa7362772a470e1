import threading

from botworker.knowledge.embedding import embed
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
