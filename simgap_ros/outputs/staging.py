"""Changes to files that a kill, a power cut or a full disk cannot leave half done."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simgap_ros.errors import StateError

PARTIAL = ".partial"  # ends the name of whatever is still being written


class Staging:
    """Drafts beside their targets, which `commit` renames once all are safely on the disk."""

    def __init__(self) -> None:
        self.drafts: dict[Path, Path] = {}  # by target
        self._made: list[Path] = []  # folders, outermost first

    def draft(self, path: Path) -> Path:
        """Where to make the file or folder that is to become `path`."""
        if is_stream(path):
            return path
        target = resolved(path)  # a symbolic link stays one
        self._made += [folder for folder in reversed(target.parents) if not folder.exists()]
        with writing(path):
            target.parent.mkdir(parents=True, exist_ok=True)
        return self.drafts.setdefault(target, _beside(target))

    def write(self, path: Path, content: str | bytes) -> None:
        with writing(path):
            self.draft(path).write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self) -> None:
        for target, draft in self.drafts.items():
            with writing(target):
                _sync(draft)
            with suppress(OSError):  # there may be no old file, or no modes on this file system
                if draft.is_dir() == target.is_dir():
                    shutil.copymode(target, draft)
        for target, draft in self.drafts.items():
            with writing(target):
                if draft.is_dir() and target.exists():  # no rename replaces a tree
                    old = target.rename(_beside(target))
                    draft.rename(target)
                    remove(old)
                else:
                    draft.replace(target)
        for folder in {target.parent for target in self.drafts}:
            with suppress(OSError):  # not every file system can
                _sync(folder)
        self.drafts, self._made = {}, []

    def close(self) -> None:
        """Leave no trace of what was not committed."""
        for draft in self.drafts.values():
            with suppress(OSError):
                remove(draft)
        for folder in reversed(self._made):
            with suppress(OSError):
                folder.rmdir()


def resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links


def is_stream(path: Path) -> bool:
    """A pipe or a device, which is written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def cannot_write(path: Path, error: OSError) -> StateError:
    return StateError(
        f"Cannot write {path}: {error.strerror or error}. What was there is unchanged.",
        "Check the path, its permissions and the free disk space.",
    )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from error


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name}.{secrets.token_hex(4)}{PARTIAL}")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
