"""Print docs/api-reference.md from the API itself: `python -m simgap_ros.api.manual`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from simgap_ros import api
from simgap_ros.markdown import markdown_table

# The promise to users: other attributes of these classes may change.
PUBLIC_ATTRIBUTES = {
    "Arm": "name joints joint_names flange_name torque warnings",
    "Log": "path warnings",
    "Baseline": "arm notes",
    "Calibration": "payload flange_load support flagged explained leakage notes next_step method "
    "tool verified identifier coefficients ties",
    "Tie": "support payload_mass",
    "Load": "apparent_mass apparent_mass_interval mass com inertia mass_interval com_interval "
    "inertia_interval undetermined",
    "Tool": "name origin parameters flagged",
    "Monitor": "status calibration tools warnings",
    "Event": "time kind message onset suspects evidence calibration details alarm_id closes part "
    "peak_force advice",
    "Part": "end mass mass_interval com",
    "OpenAlarm": "alarm_id raised message advice ended_by",
    "TracePoint": "time payload_mass payload_mass_sd wrench external unreliable",
    "ForceReading": "time force moment force_sd external valid problem tared unreliable",
    "Status": "state message time evidence threshold suspects confirmed detectable_mass blind "
    "broken_assumptions warnings alarms tolerated provisional",
    "Edited": "calibration certified edit_flag",
    "Validation": "verdict summary findings warnings",
    "Finding": "kind joint size unit message",
    "Export": "output torque_error notes warnings",
    "DrawnTwin": "coefficients sensor_offset servo",
    "DrivenTwin": "servo intervals ties notes warnings",
    "PairedEstimate": "mean interval standard_error real_only_mean twin_only_mean correlation "
    "trials_saved",
    "Certificate": "verdict trials failures more_trials",
    "DriverLoad": "mass center_of_mass load_inertia",
    "SimgapError": "cause remedy",
}
_OPENING = """\
# Python API reference

<!-- Written by: python -m simgap_ros.api.manual > docs/api-reference.md -->

The names of `simgap_ros.api`. [api.md](api.md) shows how to use them.
"""


def manual() -> str:
    public = [getattr(api, name) for name in api.__all__]
    attributes = (
        (f"`{name}`", ", ".join(f"`{each}`" for each in names.split()))
        for name, names in PUBLIC_ATTRIBUTES.items()
    )
    sections = {
        "Functions": _calls(public),
        **{f"{each.__name__}'s methods": _methods(each) for each in (api.Monitor, api.ForceSensor)},
        "Attributes": markdown_table(("Class", "Public attributes"), attributes),
    }
    return _OPENING + "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items())


def _methods(kind: type) -> str:
    methods = [each for name, each in vars(kind).items() if not name.startswith("_")]
    return f"`{kind.__name__}{_arguments(kind)}` makes one.\n\n{_calls(methods)}"


def _calls(members: list[Any]) -> str:
    rows = map(_call, filter(inspect.isfunction, members))
    return markdown_table(("Call", "Returns", "Meaning"), rows)


def _call(function: Callable[..., Any]) -> tuple[str, str, str]:
    returned = re.sub(r"\w+\.", "", inspect.signature(function).return_annotation)
    summary = (inspect.getdoc(function) or "").partition("\n")[0]
    return f"`{function.__name__}{_arguments(function)}`", f"`{returned}`", summary


def _arguments(function: Callable[..., Any]) -> str:
    given = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(plain))


if __name__ == "__main__":
    print(manual(), end="")
