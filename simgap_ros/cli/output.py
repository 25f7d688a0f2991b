"""Standard output carries the result; warnings and progress go to standard error."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

# NumPy and tqdm are slow to import, and `simgap status` needs neither.
if TYPE_CHECKING:
    from tqdm import tqdm

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)


def print_json(result: Mapping[str, Any]) -> None:
    click.echo(json.dumps(_plain(result), indent=2, allow_nan=False))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        from tqdm import tqdm

        tqdm.write(f"warning: {warning}", file=sys.stderr)


def progress_bar(description: str, total: float | None, unit: str = "it") -> tqdm[Any]:
    """A bar that shows only on a terminal, and only once the work has taken a second."""
    from tqdm import tqdm

    return tqdm(desc=description, total=total, unit=unit, delay=1.0, leave=False, disable=None)


def _plain(value: Any) -> Any:
    """Strict JSON has no arrays of NumPy's and no infinities; those become null."""
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
