"""Numbers as people type them: with units, decimal commas and a word processor's characters."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping

MASS_UNITS = {"": 1.0, "kg": 1.0, "g": 1e-3}
LENGTH_UNITS = {"": 1.0, "m": 1.0, "cm": 1e-2, "mm": 1e-3}
INERTIA_UNITS = {"": 1.0, "kgm2": 1.0, "kgcm2": 1e-4, "kgmm2": 1e-6, "gcm2": 1e-7, "gmm2": 1e-9}

_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*([a-z].*)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_LOOKALIKES = str.maketrans(
    {"−": "-", "–": "-", "“": "", "”": "", "‘": "", "’": "", '"': "", "'": ""}
)


def number(text: str, units: Mapping[str, float]) -> float:
    """The value in SI units. Raises ValueError with the reason where it is not certain."""
    found = _NUMBER.fullmatch(_plain(text))
    if found is None:
        raise ValueError(f"'{text}' is not a number")
    digits, unit = found[1], re.sub(r"[\s*.·^]", "", found[2] or "")
    if unit not in units:
        raise ValueError(f"the unit of '{text}' is not one of {', '.join(filter(None, units))}")
    if re.match(r"[+-]?0\d", digits):
        raise ValueError(f"'{text}' starts with a zero, as if a decimal comma had split a number")
    if units[unit] != 1.0 and "," in digits and _THOUSANDS.fullmatch(digits):
        raise ValueError(f"the comma in '{text}' may mark decimals or thousands")
    return float(digits.replace(",", ".")) * units[unit]


def split(text: str) -> list[str]:
    """The items of a list. A comma is a decimal mark only where something else separates them."""
    text = _plain(re.sub(r"#.*", "", text)).strip("[]() ,;\t\n")
    if ";" in text:
        return text.split(";")
    spaced = re.split(r"\s*,\s+|\s+,\s*|\s+(?=[-+.\d])", text)
    if "." not in text and len(spaced) > 1:
        return spaced
    return [item for part in spaced for item in part.split(",")]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).lower().strip()
