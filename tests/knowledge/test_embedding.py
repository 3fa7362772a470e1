import os
import subprocess
import sys
import threading

from botworker.knowledge.embedding import embed
from botworker.knowledge.onnx_model import OnnxModel
from config.settings import programs_folder


def test_a_site_that_has_the_unquantised_model_needs_no_download(tmp_path):
    embed(["Download it, if this is the first test."])
    ours = next(programs_folder().glob("embeddings/models--Xenova*/snapshots/*"))
    theirs = tmp_path / ours.relative_to(programs_folder())
    (theirs / "onnx").mkdir(parents=True)
    (theirs / "tokenizer.json").symlink_to(ours / "tokenizer.json")
    (theirs / "onnx/model.onnx").symlink_to(next(ours.glob("onnx/*.onnx")))
    code = "from botworker.knowledge.embedding import embed; print(embed(['Hello']).shape)"
    env = os.environ | {"BOTWORKER_PROGRAMS": str(tmp_path), "HF_HUB_OFFLINE": "1"}

    assert subprocess.check_output([sys.executable, "-c", code], env=env) == b"(1, 384)\n"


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
