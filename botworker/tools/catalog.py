"""Which tools there are, and which of them a bot has. The MCP library is loaded only if needed."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from botworker.core import registry
from botworker.core.bot import APPROVALS, TOOL_FLAGS, Approval, ToolGrant
from botworker.core.errors import BotworkerError
from botworker.tools.entry import ToolEntry
from botworker.tools.mcp_file import FILE_NAME, configured_servers
from botworker.tools.python import python_entries, python_source

_failing: dict[str, str] = {}
"""Why each server could not be used when a turn of this process last needed it."""


@dataclass(frozen=True)
class Source:
    """An MCP server, or a Python tool or group of them."""

    name: str
    kind: str
    tools: Sequence[ToolEntry] = ()
    problem: str | None = None

    def described(self) -> dict[str, Any]:
        tools = [
            {"name": tool.id, "description": tool.description, "approval": tool.approval}
            for tool in self.tools
        ]
        return vars(self) | {"tools": tools}


def source_of(grant: ToolGrant) -> str:
    """Raises `BotworkerError` for a name that belongs to nothing."""
    if found := python_source(grant.name):
        return found
    servers, name = configured_servers(), f"{grant.name.lower()}."
    if found := max(
        (s for s in servers if name.startswith(f"{s.lower()}.")), key=len, default=None
    ):
        return found
    known = ", ".join([*registry.tool_paths(), *servers])
    raise BotworkerError(f"it is not built in, installed, or in {FILE_NAME}; there are {known}")


def load(name: str, *, keep_open: bool = True) -> Source:
    """`keep_open` leaves a server running for later calls."""
    kind = "python" if python_source(name) == name else "mcp"
    try:
        if kind == "python":
            return Source(name, kind, python_entries(name))
        if (config := configured_servers()[name]).problem:
            return Source(name, kind, problem=config.problem)
        from botworker.tools.mcp_servers import entries_of

        source = Source(name, kind, entries_of(config, keep_open=keep_open))
        _failing.pop(name, None)
        return source
    except Exception as error:  # A package's own code may raise anything.
        if keep_open:
            _failing[name] = str(error)
        return Source(name, kind, problem=str(error))


def granted(grants: Sequence[ToolGrant], source: Source) -> Iterator[ToolEntry]:
    """A flag holds if the tool's author or any entry that covers the tool has set it."""
    for tool in source.tools:
        if covering := [grant for grant in grants if grant.covers(tool.id)]:
            flags = {f: any(getattr(one, f) for one in (tool, *covering)) for f in TOOL_FLAGS}
            rule = _approval_in(covering) or tool.approval
            yield replace(tool, approval=rule, **flags)  # type: ignore[arg-type]


def _approval_in(covering: Sequence[ToolGrant]) -> Approval | None:
    """That of the narrowest entry which has one. Of two that are as narrow, the stricter holds."""
    ranked = [
        (len(grant.name.removesuffix(".*")), APPROVALS.index(grant.approval))
        for grant in covering
        if grant.approval
    ]
    return APPROVALS[max(ranked)[1]] if ranked else None


def granted_in(grants: Sequence[ToolGrant], surveyed: Sequence[Source]) -> list[ToolEntry]:
    """A bot's tools, as far as they can be loaded."""
    by_path = {grant.name for grant in grants if ":" in grant.name} - {s.name for s in surveyed}
    sources = [*surveyed, *map(load, sorted(by_path))]
    return [tool for source in sources for tool in granted(grants, source)]


def survey(also: Iterable[ToolGrant] = ()) -> list[Source]:
    """Every source with its tools. Each server is started from this process, asked, and stopped."""
    paths = [grant.name for grant in also if ":" in grant.name]
    names, broken = [*registry.tool_paths(), *paths], []
    try:
        names += configured_servers()
    except BotworkerError as error:
        broken.append(Source(FILE_NAME, "mcp", problem=str(error)))
    with ThreadPoolExecutor(4) as pool:
        return [*pool.map(lambda name: load(name, keep_open=False), dict.fromkeys(names)), *broken]


def problems_with(grants: Iterable[ToolGrant], surveyed: Sequence[Source] = ()) -> Iterator[str]:
    """Without a survey no server is started, so only what is known already is found."""
    sources = {source.name: source for source in surveyed}
    for grant in grants:
        try:
            name = source_of(grant)
            source = sources.get(name) or (load(name) if python_source(name) == name else None)
            problem = source.problem if source else configured_servers()[name].problem
            problem = problem or _failing.get(name)
            if source and not problem and not any(granted([grant], source)):
                problem = f"{name} has only {', '.join(tool.id for tool in source.tools)}"
        except BotworkerError as error:
            problem = str(error)
        if problem:
            yield f"the tool {grant.name} cannot be used: {problem}"
