import pytest
from hypothesis import given
from hypothesis import strategies as st

from botworker.bots.files import MAX_FILE_BYTES, as_yaml, parse_documents, read_bots
from botworker.bots.spec import parse_spec
from botworker.core.errors import BotworkerError, Invalid


@given(st.text(st.sampled_from("a :#-'\"\n\r\t\x85\u2028é😀")))
def test_any_prompt_survives_export_and_reading(prompt):
    bots = [{"system_prompt": prompt}, {"name": "no"}]
    assert parse_documents(as_yaml(bots), "export") == bots


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bots.yaml", b"\xef\xbb\xbfusername: a\r\n---\r\nusername: b\r\n---\r\n"),
        ("bots.yml", b"- username: a\n- username: b"),
        ("bots.JSON", b'[\n\t{"username": "a"},\n\t{"username": "b"}\n]'),
    ],
)
def test_a_file_holds_documents_or_a_list(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_bots(tmp_path / name) == [{"username": "a"}, {"username": "b"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "describes no bot"),
        (b"username: a\n\tname: b", "line 2"),
        (b"username: a\nusername: b", "line 2.*duplicate"),
        ("name: café".encode("cp1252"), "Save it as UTF-8"),
        pytest.param(b"#" * (MAX_FILE_BYTES + 1), "larger than", id="huge"),
    ],
)
def test_a_broken_file_is_explained(tmp_path, content, message):
    (tmp_path / "bot.yaml").write_bytes(content)
    with pytest.raises(BotworkerError, match=message):
        read_bots(tmp_path / "bot.yaml")


def test_a_document_that_contains_itself_is_refused():
    [fields] = parse_documents("username: a\nactivities: &loop {again: *loop}", "file")
    with pytest.raises(Invalid, match="nested"):
        parse_spec(fields)


def test_merge_keys_work_but_not_to_blow_a_file_up():
    assert parse_documents("a: &a {x: 1}\nb: {<<: *a, y: 2}", "f")[0]["b"] == {"x": 1, "y": 2}
    levels = [f"m{n}: &m{n} {{<<: [{', '.join([f'*m{n - 1}'] * 9)}]}}" for n in range(1, 12)]
    with pytest.raises(BotworkerError, match="merge keys"):
        parse_documents("\n".join(["m0: &m0 {x: 1}", *levels]), "bots.yaml")
