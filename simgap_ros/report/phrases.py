"""Figures and names in words, alike in the terminal, the report and the displays."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `simgap status` starts sooner without the model
    from simgap_ros.twin.result import Interval

_FINEST_DECIMALS = 4  # a tenth of a gram; finer digits would only show rounding
_LOPSIDED = 0.25  # of an interval's half width; beyond it, "value ± half" would misstate the ends


def group_name(group: str) -> str:
    """'link7' as 'link 7'."""
    return "the rotors" if group == "armature" else re.sub(r"(\d+)$", r" \1", group)


def groups(names: Iterable[str]) -> str:
    """'link 3, link 7 and joint 4'. Three or more in a row become 'joints 1 to 7'."""
    runs: list[list[str]] = []
    for name in map(group_name, names):
        part, _, number = name.partition(" ")
        if runs and number.isdigit() and runs[-1][-1] == f"{part} {int(number) - 1}":
            runs[-1].append(name)
        else:
            runs.append([name])
    words = []
    for run in runs:
        joined = f"{run[0].replace(' ', 's ')} to {run[-1].split()[-1]}"
        words += [joined] if len(run) > 2 else run
    return listing(words) or "no change"


def listing(words: Iterable[str], conjunction: str = "and") -> str:
    items = list(words)
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) or not text else ".")


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+(?=[A-Z0-9])", text.strip())


def fixed(value: float, decimals: int) -> str:
    """A number without the sign of a rounded zero; what is not finite is put in words."""
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else "unbounded"
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def significant(value: float, digits: int = 3) -> str:
    if not math.isfinite(value) or value == 0:
        return fixed(value, 0)
    if not 1e-5 <= abs(value) < 1e7:
        return f"{value:.1e}"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])  # after rounding
    return fixed(value, max(0, digits - 1 - exponent))


def estimate(value: float, interval: Interval, unit: str) -> str:
    """'0.800 ± 0.012 kg', with no more digits than the interval supports."""
    low, high = interval
    half = (high - low) / 2
    if not math.isfinite(half):
        return f"about {significant(value, 2)} {unit}"
    if half <= 0:
        return f"{significant(value)} {unit}"
    decimals = _decimals(half)
    if abs(value - (low + high) / 2) > _LOPSIDED * half:
        return (
            f"{fixed(value, decimals)} {unit} ({fixed(low, decimals)} to {fixed(high, decimals)})"
        )
    half = max(half, 10.0**-decimals)  # never ± 0
    return f"{fixed(value, decimals)} ± {fixed(half, decimals)} {unit}"


def span(interval: Interval, unit: str) -> str:
    """'0.10 to 2.85 kg'."""
    low, high = interval
    if not (math.isfinite(low) or math.isfinite(high)):
        return "unknown" if math.isnan(low) else "unbounded"
    width = high - low
    decimals = max(2, _decimals(width / 2)) if 0 < width < math.inf else 2
    return f"{fixed(low, decimals)} to {fixed(high, decimals)} {unit}"


def duration(seconds: float) -> str:
    """'12.3 s' for a short time, '2:05:10' for a long one."""
    if seconds < 600:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"


def date(stamp: float, form: str = "%Y-%m-%d %H:%M %Z") -> str:
    """A Unix time, in this computer's time zone."""
    return datetime.fromtimestamp(stamp).astimezone().strftime(form)


def clock(stamp: float) -> str:
    """The time of day, with the date unless that is today's."""
    today = date(stamp, "%F") == datetime.now().astimezone().strftime("%F")
    return date(stamp, "%H:%M:%S" if today else "%Y-%m-%d %H:%M:%S")


def signed(figure: str) -> str:
    """A figure as a change: '+0.80 kg'."""
    return f"+{figure}" if figure[:1].isdigit() else figure


def printable(text: str) -> str:
    """Names come from users' files, and must not steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _decimals(half_width: float) -> int:
    """Enough for two digits of an uncertainty that starts with 1 or 2, and else for one."""
    return min(_FINEST_DECIMALS, max(0, -math.floor(math.log10(half_width / 3))))
