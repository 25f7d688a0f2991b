"""Bytes to text, for every file that people save with an editor or a spreadsheet."""

from __future__ import annotations

from collections.abc import Sequence

from charset_normalizer import from_bytes

# Left to choose among all code pages, the library misreads short Western files.
ENCODINGS = ("utf_8", "utf_16", "utf_32", "cp1252", "latin_1")
UNMARKED = ("utf_16_le", "utf_16_be")  # as loggers write; a few words can pass for these
BYTE_ORDER_MARK = "\ufeff"
_MESS = 4.0  # tolerated; figures among symbols and foreign comments score far above prose


def encoding_of(content: bytes, among: Sequence[str] = ENCODINGS) -> str:
    """The name of the codec that reads these bytes. Raises ValueError if they are no text."""
    best = from_bytes(content, cp_isolation=list(among), threshold=_MESS).best()
    if best is None:
        raise ValueError("it is not text; save it as UTF-8")
    return best.encoding


def decode_text(content: bytes) -> str:
    """The text, without a byte-order mark. Raises ValueError if there is none."""
    return content.decode(encoding_of(content)).removeprefix(BYTE_ORDER_MARK)
