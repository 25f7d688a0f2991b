"""Which files a command may replace, and the moment at which it does."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

from simgap_ros.errors import InputError, StateError
from simgap_ros.outputs.kinds import FileKind, FolderKind
from simgap_ros.outputs.staging import Staging, cannot_write, is_stream, remove, resolved, writing

MONITOR_LOCK = "monitor.lock"  # marks a state folder
_MONITORS_OWN = ((), ("calibration.json",), ("history",))
_ANOTHER = "Give the output another path."
_Identity = tuple[int, int]  # device and inode, which see through any link


class _Transaction:
    def __init__(self) -> None:
        self.force = False
        self.staging = Staging()
        self.inputs: dict[_Identity, Path] = {}
        self.doomed: dict[Path, FileKind] = {}  # what exists, and is to be replaced or removed
        self.earlier: dict[Path, _Identity] = {}  # an earlier run's files in the output folders

    def check(self, path: Path, kind: FileKind) -> None:
        if is_stream(path):
            return
        _refuse_state(path)
        _refuse_unwritable(path)
        if path.exists():
            self.doomed[path] = kind
            self.check_replacing(path, kind)

    def check_replacing(self, path: Path, kind: FileKind) -> None:
        if _identity(path) in self.inputs:
            raise InputError(f"{path} is one of the inputs. Nothing was written.", _ANOTHER)
        if path.is_dir():
            if not kind.inside:
                raise InputError(f"{path} is a folder. Nothing was written.", _ANOTHER)
            for source in self.inputs.values():
                if source.is_relative_to(resolved(path)):
                    raise InputError(f"{path} holds the input {source}.", _ANOTHER)
        if _is_empty(path) or kind.describes(path):
            return
        if any(_identity(folder) in self.inputs for folder in resolved(path).parents):
            raise InputError(f"{path} is part of an input folder. Nothing was written.", _ANOTHER)
        if not self.force:
            raise InputError(
                f"{path} exists, and is not an earlier {kind.name}. Nothing was written.",
                "Give the output another path, or replace it with --force (force=True in Python).",
            )

    def commit(self) -> None:
        renewed = {target.parent for target in self.staging.drafts}
        self.staging.commit()
        for path, identity in self.earlier.items():
            if resolved(path.parent) in renewed and path.exists() and _identity(path) == identity:
                with writing(path):
                    remove(path)


_current: ContextVar[_Transaction | None] = ContextVar("outputs", default=None)


@contextmanager
def transaction(
    inputs: Iterable[Path | str | None] = (), force: bool = False
) -> Iterator[_Transaction]:
    """What is written within appears at its end, or on an exception not at all.

    One inside another joins it, so a function that writes serves both the API and a command.
    """
    if (current := _current.get()) is not None:
        current.force |= force
        note_input(*inputs)
        yield current
        return
    current = _Transaction()
    token = _current.set(current)
    try:
        with closing(current.staging), transaction(inputs, force):
            yield current
            current.commit()
    finally:
        _current.reset(token)


def note_input(*paths: Path | str | None) -> None:
    """Protect files or folders that are being read. Outside a transaction it does nothing."""
    if (current := _current.get()) is None:
        return
    for path in (Path(os.path.expanduser(path)) for path in paths if path):  # noqa: PTH111
        if os.path.exists(path) and _identity(path) not in current.inputs:  # noqa: PTH110
            current.inputs[_identity(path)] = resolved(path)
            for output, kind in current.doomed.items():
                if path.is_dir() or output.is_dir() or output.samefile(path):
                    current.check_replacing(output, kind)


def claim(path: Path | str, kind: FileKind | FolderKind) -> None:
    """Refuse now, before the work, what could not be written after it."""
    path = Path(path).expanduser()
    with transaction() as current:
        if isinstance(kind, FileKind):
            current.check(path, kind)
            return
        _refuse_state(path)
        _refuse_unwritable(path / "file")
        for name, each in kind.files.items():
            current.check(path / name, each)
        for pattern, each in {**kind.files, **kind.optional}.items():
            for found in filter(each.describes, sorted(path.glob(pattern))):
                current.check(found, each)
                current.earlier[found] = _identity(found)


def draft(path: Path | str, kind: FileKind) -> Path:
    """Where to stream the file, or build the tree, that becomes `path` as the transaction ends."""
    path, current = Path(path).expanduser(), _current.get()
    assert current is not None, "a draft needs a transaction"
    if resolved(path) in current.staging.drafts:
        raise InputError(f"Two outputs would both be {path}.", "Give each its own path.")
    current.check(path, kind)
    return current.staging.draft(path)


def write(path: Path | str, content: str | bytes, kind: FileKind) -> None:
    """Write one file, as part of the open transaction or else at once. Text becomes UTF-8."""
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    with transaction(), writing(Path(path)):
        draft(path, kind).write_bytes(data)


def _refuse_state(path: Path) -> None:
    """Only a monitor writes to its state, and only the library to its tools."""
    path = resolved(path)
    for folder in (path, *path.parents):
        if path.relative_to(folder).parts[:1] in _MONITORS_OWN and (folder / MONITOR_LOCK).exists():
            raise StateError(f"{folder} is a monitor's state folder.", _ANOTHER)
    if path.name == "tools.json" and path.with_suffix(".lock").exists():
        raise StateError(f"{path} is a tool library.", _ANOTHER)


def _refuse_unwritable(path: Path) -> None:
    folder = next(each for each in resolved(path).parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        code = errno.EACCES if folder.is_dir() else errno.ENOTDIR
        raise cannot_write(folder, OSError(code, os.strerror(code)))


def _identity(path: Path) -> _Identity:
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_empty(path: Path) -> bool:
    """As `mktemp` leaves it: there is nothing to lose."""
    return not any(path.iterdir()) if path.is_dir() else not path.stat().st_size
