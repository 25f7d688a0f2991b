"""Writes and locks that a kill, a power cut or a full disk cannot leave half done."""

from __future__ import annotations

import fcntl
import os
import secrets
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from simgap_ros.errors import StateError

PARTIAL = ".partial"  # ends the name of whatever is still being written
_POLL = 0.01  # s between attempts on a lock


def atomic_write(path: Path | str, content: str | bytes) -> None:
    """Afterwards `path` holds either all of `content` or exactly what it held before."""
    write_together({Path(path): content})


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Replace several files, none before all of the new ones are safely on the disk."""
    drafts: dict[Path, Path] = {}
    path = Path()
    try:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            if path.exists() and not path.is_file():
                path.write_bytes(data)  # a pipe or a device must not be replaced by a file
                continue
            target = path.resolve()  # nor must a symbolic link
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f".{target.name}.{secrets.token_hex(4)}{PARTIAL}")
            _write_draft(drafts[target], data, like=target)
        for path, draft in drafts.items():
            draft.replace(path)
            _sync_folder(path.parent)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def lock(path: Path, patience: float, remedy: str) -> BinaryIO:
    """Take the lock within `patience` seconds. Closing the file, or any exit, releases it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b", buffering=0)
    except OSError as error:
        raise cannot_write(path.parent, error) from error
    deadline = time.monotonic() + patience
    while not _try_lock(file):
        if time.monotonic() >= deadline:
            with file:
                file.seek(0)
                holder = file.read(16).decode(errors="replace") or "unknown"
            raise StateError(f"{path.parent} is in use by another process (id {holder}).", remedy)
        time.sleep(_POLL)
    with suppress(OSError):  # the id only helps the message above, and the disk may be full
        file.truncate(0)
        file.write(str(os.getpid()).encode())
    return file


def cannot_write(path: Path, error: OSError) -> StateError:
    return StateError(
        f"Cannot write {path}: {error.strerror or error}. What was there is unchanged.",
        "Check the path, its permissions and the free disk space.",
    )


def _write_draft(draft: Path, data: bytes, like: Path) -> None:
    with draft.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    with suppress(OSError):  # there may be no old file, or no modes on this file system
        draft.chmod(stat.S_IMODE(like.stat().st_mode))


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, on the file systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
