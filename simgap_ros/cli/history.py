"""`simgap history`: what a monitor has seen, its payloads, and each joint's friction over time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

import click

from simgap_ros.cli.output import json_option, print_json, warn
from simgap_ros.cli.state_option import existing_folder, state_option
from simgap_ros.report.phrases import printable
from simgap_ros.store import journal
from simgap_ros.store.archive import HISTORY_FOLDER
from simgap_ros.store.episode import is_episode
from simgap_ros.store.journal import ADOPTING, Entry
from simgap_ros.twin.friction import FRICTION_SPEED


@click.command("history")
@state_option
@click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"]),
    metavar="DATE",
    help="Leave out what came before this local date or time, such as 2026-03-01.",
)
@click.option(
    "--rows",
    type=click.IntRange(min=2),
    default=15,
    show_default=True,
    help="The longest that a table may be. The JSON has every entry.",
)
@json_option
def command(state: Path | None, since: datetime | None, rows: int, as_json: bool) -> None:
    """Show a monitor's events, and its payloads and friction over time."""
    folder = existing_folder(state) / HISTORY_FOLDER
    warnings: list[str] = []
    entries = [
        entry
        for entry in journal.read(folder, warnings)
        if since is None or datetime.fromisoformat(entry.date) >= since.astimezone()
    ]
    kept = {path.name: str(path) for path in folder.glob("*") if is_episode(path)}
    entries = [replace(entry, episode=kept.get(entry.episode, "")) for entry in entries]
    warn(warnings)
    if as_json:
        listed = [asdict(entry) for entry in entries]
        print_json({"entries": listed, "friction_speed": FRICTION_SPEED, "warnings": warnings})
    elif not entries:
        click.echo(f"Nothing is recorded in {folder}{' since then' if since else ''}.")
    else:
        sections = (_events(entries, rows), _payloads(entries, rows), _friction(entries, rows))
        click.echo("\n\n".join("\n".join(map(_clean, lines)) for lines in sections if lines))


def _events(entries: Sequence[Entry], rows: int) -> list[str]:
    events = [entry for entry in entries if entry.kind != "trend"]
    if not events:
        return []
    counts = Counter(entry.kind for entry in events).most_common()
    lines = [f"Events{_latest(events, rows)}: " + ", ".join(f"{n} {kind}" for kind, n in counts)]
    for entry in events[-rows:]:
        episode = Path(entry.episode).name
        lines.append(f"  {_when(entry)}  {entry.kind:<12}  {episode:<8}  {entry.message}")
    if episodes := [entry.episode for entry in events if entry.episode]:
        lines.append(f"  The numbers are episodes, to see again with: simgap replay {episodes[-1]}")
    return lines


def _payloads(entries: Sequence[Entry], rows: int) -> list[str]:
    adopted = [entry for entry in entries if entry.kind in ADOPTING and entry.method]
    if not adopted:
        return []
    lines = [
        f"Payloads{_latest(adopted, rows)}",
        f"  {'':<19}  {'payload, kg':>11}  {'flange load, kg':>15}  {'found by':<13}  tool",
    ]
    for entry in adopted[-rows:]:
        payload, load = _fixed(entry.payload_mass, 3), _fixed(entry.flange_load_mass, 3)
        tool = entry.tool + (" (flagged)" if entry.flagged else "")
        lines.append(f"  {_when(entry)}  {payload:>11}  {load:>15}  {entry.method:<13}  {tool}")
    return lines


def _friction(entries: Sequence[Entry], rows: int) -> list[str]:
    readings = journal.friction_readings(entries)
    if not readings:
        return []
    first, last = readings[0].friction, readings[-1].friction
    lines = [
        f"Friction in N m at {FRICTION_SPEED:g} rad/s (tracked: with the drift since the adoption)",
        _columns("", "", (f"joint{joint + 1}" for joint in range(len(last)))),
    ]
    for entry in _spread(readings, rows):
        source = "tracked" if entry.kind == "trend" else "adopted"
        lines.append(_columns(_when(entry), source, (_fixed(each, 2) for each in entry.friction)))
    if len(readings) > 1 and len(first) == len(last):
        changes = (
            f"{round(new - old, 2) + 0.0:+.2f}" for old, new in zip(first, last, strict=True)
        )
        lines.append(_columns("first to last", "", changes))
    return lines


def _spread(entries: Sequence[Entry], rows: int) -> Sequence[Entry]:
    """Evenly spaced entries, the first and the last among them."""
    if len(entries) <= rows:
        return entries
    return [entries[round(row * (len(entries) - 1) / (rows - 1))] for row in range(rows)]


def _columns(when: str, source: str, cells: Iterable[str]) -> str:
    return f"  {when:<19}  {source:<7}" + "".join(f"{cell:>8}" for cell in cells)


def _latest(entries: Sequence[Entry], rows: int) -> str:
    return f" (the latest {rows} of {len(entries)})" if len(entries) > rows else ""


def _when(entry: Entry) -> str:
    return datetime.fromisoformat(entry.date).astimezone().strftime("%Y-%m-%d %H:%M:%S")


def _fixed(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{round(value, decimals) + 0.0:.{decimals}f}"


def _clean(line: str) -> str:
    return printable(line).rstrip()
