"""`simgap status`: what the running monitor says now."""

from __future__ import annotations

import math
import textwrap
import time
from collections.abc import Iterator
from typing import Any

import click

from simgap_ros.cli.output import json_option, print_json
from simgap_ros.cli.services import RosCommand, monitor_options, running_monitor
from simgap_ros.report import phrases

_WIDTH, _MARGIN = 100, 12
_RECENT = 5  # parts and contacts


@click.command(cls=RosCommand)
@monitor_options
@json_option
def command(namespace: str | None, as_json: bool, ros_arguments: list[str]) -> None:
    """Show the running monitor's state, its load, its open alarms and what to do about them."""
    with running_monitor(namespace, ros_arguments) as monitor:
        said = monitor.snapshot(fresh=False)
    if as_json:
        print_json(said)
        return
    for title, text in _lines(said):
        lead, plain = title.ljust(_MARGIN), phrases.printable(text)
        click.echo(
            textwrap.fill(plain, _WIDTH, initial_indent=lead, subsequent_indent=" " * _MARGIN)
        )


def _lines(said: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "monitor", f"{said['robot'] or 'no model'} in {said['namespace']}: {said['health']}"
    yield "state", f"{said['state']}. {said['message']}"
    for alarm in said["alarms"]:
        yield f"ALARM {alarm['alarm_id']}", f"{_when(alarm['raised'])}  {alarm['message']}"
        if alarm["outcome"]:
            yield "  outcome", alarm["outcome"]
        yield "  next", alarm["advice"]
    yield from _loads(said)
    # The auditor's entry only repeats the state, the alarms and the warnings.
    checks = [check for check in said["checks"] if check["name"] != "Auditor"]
    yield from ((check["level"], f"{check['name']}: {check['message']}") for check in checks)
    for text in (*said["warnings"], *said["broken_assumptions"]):
        if not any(text in check["message"] for check in checks):
            yield "warning", text
    yield from (("tolerated", text) for text in said["tolerated"])
    passing = [event for event in said["recent"] if event["kind"] in ("carry", "contact")]
    for event in passing[-_RECENT:]:
        yield event["kind"], f"{_when(event['stamp'])}  {event['message']}"


def _loads(said: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if said["payload"] is not None:
        doubt = "" if said["confirmed"] else "; not confirmed now"
        doubt = "; flagged: do not trust it" if said["flagged"] else doubt
        name = f" ({said['tool']})" if said["tool"] else ""
        yield "flange load", f"{_mass(said['flange_load'])}{name}{doubt}"
        yield "payload", f"{_mass(said['payload'])} since commissioning"
    if (load := said["load_estimate"]) is not None:
        margin = 1.96 * (math.inf if load["mass_sd"] is None else load["mass_sd"])
        ends = (load["mass"] - margin, load["mass"] + margin)
        yield "load now", phrases.estimate(load["mass"], ends, "kg")
    if (wrench := said["wrench"]) is not None:
        doubt = "" if wrench["reliable"] else ", unreliable now"
        yield "force", f"{math.hypot(*wrench['force']):.1f} N{doubt}"


def _mass(load: dict[str, Any]) -> str:
    if "mass" in load["undetermined"] or None in load["mass_interval"]:
        return "not determined"
    return phrases.estimate(load["mass"], tuple(load["mass_interval"]), "kg")


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
