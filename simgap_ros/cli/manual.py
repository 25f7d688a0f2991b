"""Print docs/commands.md from the commands themselves: `python -m simgap_ros.cli.manual`."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import fields

import click

from simgap_ros.cli.main import COMMANDS, simgap
from simgap_ros.cli.options import RobotChoice
from simgap_ros.logs.log import LogOptions
from simgap_ros.markdown import markdown_table
from simgap_ros.settings import Settings

_Row = tuple[str, str]  # an option and its meaning
_SHARED = {
    "settings": [field.name for field in fields(Settings)],
    "robot options": [field.name for field in fields(RobotChoice)],
    "log options": [field.name for field in fields(LogOptions)],
}
_OPENING = """\
# Commands

<!-- Written by: python -m simgap_ros.cli.manual > docs/commands.md -->

`simgap COMMAND --help` prints the same as this page. Results go to standard output, and warnings
and progress to standard error. With `--json`, which every command but `run` takes, standard output
is one JSON object and nothing else.

| Exit status | Meaning |
| --- | --- |
| 0 | done |
| 1 | a verdict other than pass |
| 2 | unusable input; standard error gives the cause and the remedy |
"""


def manual() -> str:
    context = click.Context(simgap)
    found = {name: simgap.get_command(context, name) for name in COMMANDS}
    commands = {name: command for name, command in found.items() if command is not None}
    shared = {
        title: [row for option, row in _options(commands["replay"]) if option.name in names]
        for title, names in _SHARED.items()
    }
    jobs = [(f"[`{name}`](#{name})", _summary(each)) for name, each in commands.items()]
    parts = [_OPENING.rstrip(), markdown_table(("Command", "Job"), jobs)]
    for name, command in commands.items():
        parts += _sections(name, command, shared)
    for title, rows in shared.items():
        parts += [f"## {title.capitalize()}", _table(rows)]
    return "\n\n".join(parts) + "\n"


def _sections(name: str, command: click.Command, shared: dict[str, list[_Row]]) -> Iterator[str]:
    usage = " ".join(command.collect_usage_pieces(click.Context(command)))
    yield f"{'#' * (1 + len(name.split()))} {name}"
    yield f"```\nsimgap {name} {usage}\n```"
    yield inspect.cleandoc(command.help or "").replace("\b\n", "")
    rows = [row for option, row in _options(command) if option.name != "as_json"]
    taken = [title for title, block in shared.items() if set(block) <= set(rows)]
    if own := [row for row in rows if all(row not in shared[title] for title in taken)]:
        yield _table(own)
    if taken:
        links = (f"[{title}](#{title.replace(' ', '-')})" for title in taken)
        yield f"Shared options: {', '.join(links)}."
    if isinstance(command, click.Group):
        for part, inner in command.commands.items():
            yield from _sections(f"{name} {part}", inner, shared)


def _options(command: click.Command) -> Iterator[tuple[click.Option, _Row]]:
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            flags = " ".join(filter(None, [_flags(option), _value(option)]))
            meaning = " ".join(filter(None, [option.help, _remark(option)]))
            yield option, (f"`{flags}`", meaning)


def _flags(option: click.Option) -> str:
    return " / ".join([*option.opts, *option.secondary_opts])


def _value(option: click.Option) -> str:
    if option.is_flag or option.metavar:
        return option.metavar or ""
    if isinstance(option.type, click.Choice):
        return "|".join(option.type.choices)
    return option.type.name.split()[0].upper()


def _remark(option: click.Option) -> str:
    default = option.default
    if option.required:
        return "Required."
    if not option.show_default or not isinstance(default, str | int | float) or default == "":
        return ""
    if isinstance(default, bool):
        return f"Default: {'on' if default else 'off'}."
    return f"Default: {default if isinstance(default, str) else format(default, 'g')}."


def _summary(command: click.Command) -> str:
    return " ".join(inspect.cleandoc(command.help or "").split("\n\n")[0].split())


def _table(rows: list[_Row]) -> str:
    return markdown_table(("Option", "Meaning"), rows)


if __name__ == "__main__":
    print(manual(), end="")
