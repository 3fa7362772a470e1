"""`botworker tools`."""

import typer

from botworker.cli.output import AsJson, errors, print_json, print_table, shown
from botworker.tools import catalog

app = typer.Typer(help="See the tools that bots can be given.", no_args_is_help=True)


@app.command("list")
def list_command(as_json: AsJson = False) -> None:
    """List every tool. Each server in mcp.json is started and asked, from this machine."""
    sources = catalog.survey()
    if as_json:
        print_json([source.described() for source in sources])
    else:
        rows = ((t.id, s.kind, t.approval, t.summary) for s in sources for t in s.tools)
        print_table(("Tool", "Kind", "Approval", "Description"), rows)
        for source in (source for source in sources if source.problem):
            problem = shown(f"{source.name} cannot be used: {source.problem}")
            errors.print(problem, style="red", soft_wrap=True)
    if any(source.problem and not source.problem.endswith("disabled") for source in sources):
        raise typer.Exit(1)
