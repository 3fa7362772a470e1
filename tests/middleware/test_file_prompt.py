import pytest

from botworker.core.errors import Invalid
from botworker.middleware.steps.file_prompt import MAX_FILE_BYTES, FilePromptInjectorMiddleware
from botworker.testing import run_step


@pytest.fixture
def root(tmp_path, environment):
    root = tmp_path / "root"
    (root / "home" / "secrets").mkdir(parents=True)
    for name in (".env", "home/secrets/postgres", "../outside.md"):
        (root / name).write_text("secret")
    environment(BOTWORKER_ROOT=root, BOTWORKER_HOME=root / "home")
    return root


def prompt_with(path, **config):
    config = {"path": str(path), **config}
    return run_step(
        FilePromptInjectorMiddleware, "hi", config, system_prompt="Base"
    ).ctx.system_prompt


def test_a_file_saved_on_windows_reads_like_a_clean_one(root):
    (root / "notes.md").write_bytes("\ufeffé\r\ntwo".encode())
    assert prompt_with("notes.md", position="prepend", separator="|") == "é\ntwo|Base"


@pytest.mark.parametrize(
    "path", [".env", "../outside.md", "home/secrets/postgres", "soft.md", "hard.md", "out.md"]
)
def test_never_reads_secrets_or_leaves_the_root(root, path):
    (root / "soft.md").symlink_to(root / ".env")
    (root / "hard.md").hardlink_to(root / ".env")
    (root / "out.md").symlink_to(root.parent / "outside.md")
    with pytest.raises(Invalid, match=r"outside BOTWORKER_ROOT|holds settings"):
        prompt_with(path)


def test_the_operator_can_allow_more_but_not_secrets(root, environment):
    environment(BOTWORKER_READABLE_PATHS=f"/nowhere:{root.parent}")
    assert prompt_with(root.parent / "outside.md") == "Base\n\nsecret"
    with pytest.raises(Invalid):
        prompt_with(root / ".env")


def test_refuses_a_file_past_the_limit(root):
    (root / "big.md").write_text("x" * (MAX_FILE_BYTES + 1))
    with pytest.raises(Invalid, match="larger than 256,000 bytes"):
        prompt_with("big.md")


def test_a_worker_reads_the_file_for_each_message_and_traces_a_missing_one(site):
    step = {"class": "FilePromptInjectorMiddleware", "config": {"path": "menu.md"}}
    bot, user = site.bot({"middleware": [step]}, system_prompt="Base"), site.user()

    first = site.ask(user, bot, "one")
    for dish in ("soup", "stew"):
        (site.folder / "menu.md").write_text(dish)
        site.ask(user, bot, "and now?")

    assert [call.system for call in bot.model.calls] == ["Base", "Base\n\nsoup", "Base\n\nstew"]
    trace = site.value("SELECT trace FROM botworker.traces WHERE turn_id = %s", first.id)
    assert trace["steps"][0]["notes"] == [
        "file_unreadable path=menu.md cause=No such file or directory"
    ]
