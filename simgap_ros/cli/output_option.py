"""The option that names a file or a folder to write, and --force."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

from simgap_ros import outputs
from simgap_ros.errors import UNUSABLE_INPUT
from simgap_ros.outputs import FileKind, FolderKind

Command = Callable[..., Any]


class OutputOption(click.Option):
    def __init__(self, *names: Any, kind: FileKind | FolderKind | None, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.kind = kind


def output_option(
    kind: FileKind | FolderKind | None, help: str, flag: str = "--output", required: bool = False
) -> Callable[[Command], Command]:
    """Adds `flag` and --force, and runs the command in one transaction of `outputs`.

    Whatever another argument names is an input. With a `kind`, an output that could not be written
    is refused before the work. None is for a file whose kind or name depends on other arguments.
    """
    folder = isinstance(kind, FolderKind)
    option = click.option(
        flag,
        cls=OutputOption,
        kind=kind,
        type=click.Path(file_okay=not folder, dir_okay=folder, readable=False, path_type=Path),
        callback=lambda _context, _option, path: path and path.expanduser(),
        metavar="DIR" if folder else "FILE",
        required=required,
        help=help,
    )

    def decorate(command: Command) -> Command:
        declared = getattr(command, "__click_params__", ())
        shared = any(isinstance(each, OutputOption) for each in declared)
        return option(command if shared else _in_transaction(command))

    return decorate


def _in_transaction(command: Command) -> Command:
    @click.option(
        "--force", is_flag=True, help="Replace files that are not earlier outputs; never an input."
    )
    @wraps(command)
    def wrapped(force: bool, **arguments: Any) -> None:
        context, verdict = click.get_current_context(), None
        given = {each: context.params.get(each.name or "") for each in context.command.params}
        inputs = [path for each, value in given.items() for path in _paths(each, value)]
        with outputs.transaction(inputs, force) as begun, _on_termination(begun.staging.close):
            for each, path in given.items():
                if isinstance(each, OutputOption) and each.kind and path:
                    outputs.claim(path, each.kind)
            try:
                command(**arguments)
            except SystemExit as ending:
                if ending.code == UNUSABLE_INPUT:
                    raise
                verdict = ending  # a twin that does not pass still gets its report
        if verdict is not None:
            raise verdict

    return wrapped


@contextmanager
def _on_termination(tidy: Callable[[], None]) -> Iterator[None]:
    """A scheduler's SIGTERM unwinds nothing, and would leave the drafts behind."""
    owner = os.getpid()

    def end(number: int, _frame: object) -> None:
        if os.getpid() == owner:  # and not a fork of it
            tidy()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with ExitStack() as stack:
        with suppress(ValueError):  # outside the main thread
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, end))
        yield


def _paths(parameter: click.Parameter, value: Any) -> Iterator[Path | str]:
    """Options such as --robot and --mounted take a word or a file."""
    if isinstance(parameter, OutputOption) or isinstance(parameter.type, click.Choice):
        return
    if isinstance(value, tuple):
        for each in value:
            yield from _paths(parameter, each)
    elif isinstance(value, Path if isinstance(parameter, click.Argument) else Path | str):
        yield value
