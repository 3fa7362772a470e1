"""A custom tool: files a member's suggestion in a folder, once however often the call is run."""

from pathlib import Path

from pydantic import BaseModel, Field

from botworker import Tool, ToolContext, ToolError

FOLDER = Path("suggestions")


class FileSuggestion(Tool):
    description = "File the user's suggestion for the next club meeting."
    # The key names the file, so a second run after a crash only writes the same file again.
    repeatable = True

    class Arguments(BaseModel):
        title: str = Field(min_length=3, max_length=80)
        details: str = Field("", max_length=2000)

    def run(self, arguments: Arguments, context: ToolContext) -> dict[str, str]:
        if context.person is None:
            raise ToolError("Only a member can make a suggestion.")
        FOLDER.mkdir(exist_ok=True)
        file = FOLDER / f"{context.idempotency_key}.md"
        text = f"# {arguments.title}\n\nFrom {context.username}.\n\n{arguments.details}\n"
        file.write_text(text, encoding="utf-8")
        return {"filed": arguments.title}
