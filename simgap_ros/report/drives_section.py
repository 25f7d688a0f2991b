"""The report of identified drives: real and simulated tracking, before and after."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simgap_ros import outputs
from simgap_ros.arrays import Array
from simgap_ros.drives import describe
from simgap_ros.drives.actuators import STEP, tell_actuators
from simgap_ros.drives.following import STRIDE, flange_error
from simgap_ros.drives.identify import Identification
from simgap_ros.outputs.kinds import report
from simgap_ros.report import phrases
from simgap_ros.report.charts import Chart, axis_around, line, time_axis
from simgap_ros.report.conclusions import Conclusion
from simgap_ros.report.html import render

_SHOWN = 8.0  # s of each joint; more would blur the curves into bands
_POINTS = 1500


def write_drives_report(path: Path, found: Identification, sources: Sequence[str]) -> None:
    twin, before, after = found.twin, found.before, found.after
    arm, shown = twin.calibration.twin.arm, slice(round(_SHOWN / (STRIDE * STEP)))
    runs = {"before": before.simulated, "after": after.simulated}
    errors = {style: 1e3 * (each - after.target)[shown] for style, each in runs.items()}
    errors = {"bound": 1e3 * (after.real - after.target)[shown], **errors}
    first, *rest = phrases.sentences(describe.conclusion(twin))
    page = render(
        "drives.html",
        kind="Drives",
        arm=arm,
        sources=list(sources),
        warnings=list(dict.fromkeys(twin.warnings)),
        conclusion=Conclusion(
            "good", "Identified", first, "Check it on another log with simgap validate."
        ),
        reason=" ".join(rest),
        flange=_chart(
            "Distance of the simulated flange from the real one, mm",
            {style: flange_error(arm, each, after.real) for style, each in runs.items()},
        ),
        joints=[
            _chart(f"Joint {joint + 1}", {style: each[:, joint] for style, each in errors.items()})
            for joint in range(arm.joints)
        ],
        table=describe.table(twin),
        controller=describe.controller(twin),
        ties=twin.ties,
        notes=[*twin.notes, tell_actuators(arm.joints, twin.servo)],
    )
    outputs.write(path, page, report("drives"))


def _chart(title: str, series: dict[str, Array]) -> Chart:
    time = STRIDE * STEP * np.arange(len(series["after"]))
    x, y = time_axis(0.0, float(time[-1]), ticks=4), axis_around(list(series.values()))
    thin = slice(None, None, -(-len(time) // _POINTS))
    curves = [line(style, x, y, time[thin], each[thin]) for style, each in series.items()]
    return Chart(title, x, y, curves)
