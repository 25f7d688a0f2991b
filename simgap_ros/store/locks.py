"""File locks, which the kernel releases however their holder ends."""

from __future__ import annotations

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from simgap_ros.errors import StateError
from simgap_ros.store.atomic import cannot_write

_POLL = 0.01  # s


def lock(path: Path, patience: float, remedy: str) -> BinaryIO:
    """Take the lock, waiting up to `patience` seconds. Closing the returned file releases it."""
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


def _try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
