"""`simgap status`: what the running monitor says now."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterator

import click

from simgap_ros.cli.output import json_option, print_json
from simgap_ros.cli.services import RosCommand, monitor_options, running_monitor
from simgap_ros.report import phrases, readings

_WIDTH, _MARGIN = 100, 14
_RECENT = 5  # events
_FAILING = {"warning": ("warning", "error"), "error": ("error",)}


@click.command(cls=RosCommand)
@click.option(
    "--check",
    type=click.Choice(list(_FAILING)),
    is_flag=False,
    flag_value="warning",
    help="Exit with status 1 if the health is this bad or worse. Alone, it means 'warning'.",
)
@monitor_options
@json_option
def command(
    check: str | None, namespace: str | None, as_json: bool, ros_arguments: list[str]
) -> None:
    """Show the running monitor's state, its load, its open alarms and what to do about them."""
    with running_monitor(namespace, ros_arguments) as monitor:
        said = monitor.snapshot(fresh=False)
    if as_json:
        print_json(said)
    else:
        click.echo(tell_status(said))
    if check and said["health"] in _FAILING[check]:
        sys.exit(1)


def tell_status(said: readings.Snapshot) -> str:
    return "\n".join(
        textwrap.fill(
            phrases.printable(text),
            _WIDTH,
            initial_indent=title.ljust(_MARGIN),
            subsequent_indent=" " * _MARGIN,
        )
        for title, text in _lines(said)
        if text
    )


def _lines(said: readings.Snapshot) -> Iterator[tuple[str, str]]:
    summary, robot = said["summary"], said["robot"] or "no model"
    yield "monitor", f"{robot} in {said['namespace']}: {said['state']}, health {said['health']}"
    if summary["when"]:
        yield f"ALARM {summary['alarm_id']}", f"{summary['when']}  {summary['sentence']}"
    else:
        yield summary["label"].lower(), summary["sentence"]
    yield "  next", summary["next_step"]
    for alarm in summary["alarms"]:
        yield f"ALARM {alarm['alarm_id']}", f"{alarm['when']}  {alarm['text']}"
        yield "  next", alarm["advice"]
    yield from (("note", text) for text in summary["warnings"])
    running = readings.load(said), readings.last_part(said), readings.force(said)
    for name, figure, remark in (*running, *readings.twin(said)):
        yield name.lower(), figure and figure + f" ({remark})" * bool(remark)
    for event in readings.history(said)[-_RECENT:]:
        yield event["kind"], f"{phrases.clock(event['stamp'])}  {event['message']}"
