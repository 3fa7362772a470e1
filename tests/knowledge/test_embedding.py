import os
import subprocess
import sys

from botworker.knowledge.embedding import embed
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
