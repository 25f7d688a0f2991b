"""Identified drives in words and tables, for the terminal and the report."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from simgap_ros.drives.result import DrivenTwin
from simgap_ros.drives.servo import PER_JOINT, UNITS

_WIDTH = 100
_TABLED = PER_JOINT[:-1]


def conclusion(twin: DrivenTwin) -> str:
    errors = twin.flange_error_mm
    return (
        f"On these logs the twin follows the arm to {errors.after:.2f} mm RMS at the flange. The "
        f"maker's model under these gains is {errors.before:.2f} mm off, and exact tracking "
        f"{errors.targets:.2f} mm."
    )


def controller(twin: DrivenTwin) -> str:
    servo = twin.servo

    def figure(name: str, unit: str, scale: float, digits: int) -> str:
        values = (scale * each for each in (getattr(servo, name), *twin.intervals[name]))
        value, low, high = (f"{round(each, digits) + 0.0:.{digits}f}" for each in values)
        return f"{value} {unit} ({low} to {high})"

    gravity = "Gravity is not compensated."
    if servo.structure.gravity_compensation:
        gravity = f"Gravity is compensated, but for {figure('uncompensated_mass', 'kg', 1.0, 2)}."
    return (
        f"The targets have a delay of {figure('delay', 'ms', 1e3, 1)} and a lag of "
        f"{figure('lag', 'ms', 1e3, 1)}. Their velocity is "
        f"{'' if servo.structure.feedforward else 'not '}fed forward. {gravity}"
    )


def table(twin: DrivenTwin) -> list[list[tuple[str, str]]]:
    """A heading row, and then one for each joint. Each cell is a figure and its 95 % interval."""
    rows = [[("joint", ""), *((name, UNITS[name]) for name in _TABLED)]]
    for joint in range(len(twin.servo.stiffness)):
        rows.append([(str(joint + 1), "")])
        for name in _TABLED:
            low, high = map(_short, twin.intervals[name][joint])
            rows[-1].append((_short(getattr(twin.servo, name)[joint]), f"{low} to {high}"))
    return rows


def tell_drives(twin: DrivenTwin) -> str:
    ties = (f"Tie: {tie.message} {tie.remedy}" for tie in twin.ties)
    first, *rest = (
        textwrap.fill(each, _WIDTH, break_on_hyphens=False)
        for each in (conclusion(twin), controller(twin), *twin.notes, *ties)
    )
    return "\n\n".join([first, "\n".join(_lines(twin)), "\n".join(rest)])


def _lines(twin: DrivenTwin) -> Iterator[str]:
    for number, *cells in table(twin):
        for part in 0, 1:
            yield (f"{number[part]:7}" + "".join(f"{cell[part]:18}" for cell in cells)).rstrip()


def _short(value: float) -> str:
    return f"{value:.0f}" if value >= 100.0 else f"{round(value, 3):.3g}"
