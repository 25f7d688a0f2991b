"""Rewrite the tables of docs/ros.md: `python -m simgap_ros.nodes.support.reference docs/ros.md`."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rclpy.qos import DurabilityPolicy

from simgap_ros.nodes.support import catalogue, topics

_CONTENTS = {
    topics.STATUS: "At 5 Hz and with each event: the state and why, the evidence, the smallest "
    "detectable change, each joint, warnings.",
    topics.ALARM: "The auditor fired: onset, suspects, evidence.",
    topics.EVENTS: "Every event, with the loads of a twin that it carries.",
    topics.OPEN_ALARMS: "The alarms that still need somebody, with what to do.",
    topics.WRENCH: "At 100 Hz: what the surroundings put on the flange, without the load's weight.",
    topics.LOAD_ESTIMATE: "At 5 Hz: the flange load now, a carried part included. A mass that may "
    "be zero is given no centre.",
    topics.INERTIAL_PARAMETERS: "The adopted twin: every link and joint, ties, the flag, and both "
    "loads with their intervals.",
    topics.LEAKAGE: "Leakage intervals.",
    topics.PAYLOAD: "The last link's change since commissioning; negative if a tool has come off.",
    topics.FLANGE_LOAD: "All that the bare flange carries, as adopted.",
    topics.CORRECTED_DESCRIPTION: "The driver's URDF, else the model's, with the twin's inertias.",
    topics.RESIDUAL: "At 20 Hz: `effort` is measured minus predicted torque; NaN while unaudited.",
    topics.SNAPSHOT: "With each status, while subscribed to: the JSON of `simgap status --json`.",
}
_SERVICES = {
    **{f"simgap/{name}": ("std_srvs/Trigger", text) for name, text in catalogue.TRIGGERS.items()},
    topics.PAUSE: ("std_srvs/SetBool", "True stops the audit. Paused data enter no fit."),
    topics.DECLARE_LOAD: (
        "simgap_ros/DeclareLoad",
        "Say what the flange now carries in all: a known tool, `bare`, or an inertia.",
    ),
    topics.SET_LOAD: ("simgap_ros/HandOverLoad", "Hand the measured load to the driver."),
}


def rewritten(page: str) -> str:
    """The page, with the first table under each of the known headings made anew."""
    tables = {
        "Outputs": _table(("Topic", "Type", "Latched", "Content"), map(_topic, topics.PUBLISHED)),
        "Services": _table(
            ("Service", "Type", "Effect"),
            ((f"`{name}`", f"`{kind}`", text) for name, (kind, text) in _SERVICES.items()),
        ),
    }
    for node, parameters in catalogue.NODES.items():
        head = ("Name", "Default", "Range", "Meaning")
        tables[f"{node.capitalize()} parameters"] = _table(head, map(_parameter, parameters))
    for heading, table in tables.items():
        found = re.search(rf"^#+ {heading}\n(?:(?!\|).*\n)*((?:\|.*\n)+)", page, re.MULTILINE)
        assert found, f"The page has no table under {heading}."
        page = page[: found.start(1)] + table + page[found.end(1) :]
    return page


def _topic(name: str) -> tuple[str, ...]:
    kind, qos = topics.PUBLISHED[name]
    latched = "yes" if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL else ""
    return (
        f"`{name}`",
        f"`{kind.__module__.split('.')[0]}/{kind.__name__}`",
        latched,
        _CONTENTS[name],
    )


def _parameter(parameter: catalogue.Parameter) -> tuple[str, ...]:
    default = "" if parameter.items else f"`{json.dumps(parameter.default)}`"
    ends = " to ".join(f"{end:f}".rstrip("0").rstrip(".") for end in parameter.bounds or ())
    return f"`{parameter.name}`", default, ends, parameter.description + " *Live.*" * parameter.live


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (head, ["---"] * len(head), *rows)
    return "".join(f"| {' | '.join(cells)} |\n".replace("  ", " ") for cells in lines)


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(rewritten(file.read_text("utf-8")), "utf-8")
