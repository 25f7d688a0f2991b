"""The lines of a text file, plain or gzipped."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from simgap_ros.errors import LogError
from simgap_ros.text import ENCODINGS, UNMARKED, encoding_of

LONGEST_LINE = 100_000  # characters
BLOCK = 600_000  # characters handled at once, which bounds the working memory
_HEAD = 16384  # bytes by which the encoding is judged
_GZIP = b"\x1f\x8b"
_BEYOND_ASCII = bytes(range(128, 256))  # at the end of the head, these may be half a character


class TextFile:
    def __init__(self, path: Path, content: bytes | None = None) -> None:
        """`content` stands in for the file's own, as for one sheet of a workbook."""
        self.path, self._content, self.progress = path, content, 0.0
        with self._open() as (_, stream):
            head = stream.read(_HEAD).rstrip(_BEYOND_ASCII)
            self._encoding = encoding_of(head, ENCODINGS + UNMARKED)

    def blocks(self, characters: int = BLOCK) -> Iterator[list[str]]:
        size = len(self._content or b"") or max(self.path.stat().st_size, 1)
        with self._open() as (stored, stream):
            file = io.TextIOWrapper(stream, self._encoding, errors="replace")
            while block := file.read(characters):
                block += file.readline(LONGEST_LINE + 1)
                texts = block.removesuffix("\n").split("\n")
                if max(map(len, texts)) > LONGEST_LINE:
                    raise LogError(
                        f"A line of {self.path} is longer than {LONGEST_LINE} characters.",
                        "Give a table with one row on each line.",
                    )
                self.progress = stored.tell() / size
                yield texts

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], Any]]:
        """The bytes as they are stored, and unpacked."""
        with self.path.open("rb") if self._content is None else io.BytesIO(self._content) as stored:
            packed = stored.read(2) == _GZIP
            stored.seek(0)
            try:
                yield stored, gzip.open(stored) if packed else stored  # noqa: SIM115
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise LogError(f"{self.path} is damaged: {error}.", "Copy it again.") from None
            except ValueError:
                raise LogError(
                    f"{self.path} is no known kind of log, and no text.", "Save a table as CSV."
                ) from None
