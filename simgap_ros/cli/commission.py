"""`simgap commission`: learn one arm's baseline and noise from its logs."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission_on_logs
from simgap_ros.cli.log_options import log_options, open_logs
from simgap_ros.cli.options import RobotChoice, robot_options, settings_options
from simgap_ros.cli.output import json_option, print_json, progress_bar, warn
from simgap_ros.cli.output_option import output_option
from simgap_ros.logs.log import LogOptions
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.outputs.kinds import BASELINE
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.store.files import save_baseline
from simgap_ros.tools.file import resolve_mounted
from simgap_ros.twin.twin import Baseline, Twin


@click.command("commission")
@click.argument("paths", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path))
@robot_options
@output_option(BASELINE, "The baseline file to write.", required=True)
@click.option(
    "--reference",
    type=(click.Path(path_type=Path), float),
    metavar="LOG KG",
    help="Settle the torques' scale by a log in which the flange carries so many kg more.",
)
@log_options
@settings_options("mounted", "smallest_mass", "smallest_torque", "sensor_accuracy")
@json_option
def command(
    paths: tuple[Path, ...],
    robot: RobotChoice,
    output: Path,
    reference: tuple[Path, float] | None,
    log_options: LogOptions,
    settings: Settings,
    as_json: bool,
) -> None:
    """Learn one arm's baseline and noise.

    The logs must show the arm with one load; touches are left out. Give half a minute of varied
    motion, or about twelve poses to which you have led the arm and let go.
    """
    logs, arm = open_logs(paths, robot, log_options)
    mounted = resolve_mounted(settings.mounted)
    known = reference and (open_logs([reference[0]], robot, log_options)[0], reference[1])
    with progress_bar("commissioning", 100, "%") as bar:
        baseline, rows, warnings = commission_on_logs(
            arm,
            logs,
            settings,
            mounted,
            lambda share: bar.update(round(100 * share) - bar.n),
            known,
        )
    warn(warnings)
    save_baseline(output, arm, baseline)
    result = {"output": str(output), "samples": sum(log.count for log in logs)}
    result |= _figures(arm, baseline, rows)
    if as_json:
        print_json({**result, "warnings": warnings})
    else:
        click.echo(_in_words(arm, result))


def _figures(arm: Arm, baseline: Baseline, rows: Rows) -> dict[str, Any]:
    def rms(coefficients: Array) -> Array:
        return np.sqrt(np.mean(rows.residual(coefficients) ** 2, axis=0))

    return {
        "duration": baseline.duration,
        "motion_time": baseline.motion_time,
        "poses": len(rows) * (baseline.noise.pose_scatter is not None),
        **asdict(baseline.conditioning),
        "scale_doubt": baseline.scale_doubt,
        "mounted": {
            "origin": baseline.mounted_origin,
            "mass": baseline.mounted[0],
            "com": inertia.centre_of_mass(baseline.mounted),
        },
        "model_rms": rms(arm.nominal),
        "baseline_rms": rms(Twin.unchanged(arm, baseline).coefficients),
        "notes": baseline.notes,
    }


def _in_words(arm: Arm, result: dict[str, Any]) -> str:
    def row(title: str, cells: Sequence[str]) -> str:
        return f"  {title:<28}" + "".join(f"{cell:>7}" for cell in cells)

    mounted = result["mounted"]
    load = f"{mounted['mass']:.3f} kg" if mounted["mass"] else "nothing"
    load = "unknown" if mounted["origin"] == "unknown" else f"{load} ({mounted['origin']})"
    basis = f"{result['duration']:.1f} s, {result['motion_time']:.1f} s of it in motion"
    basis = f"{result['poses']} still poses" if result["poses"] else basis
    lines = [
        f"Commissioned {arm.preset or arm.name} on {basis}.",
        f"  on the flange beyond the model: {load}",
        row("torque error, N m RMS, joint", [str(joint + 1) for joint in range(arm.joints)]),
        row("  of the model", [f"{value:.2f}" for value in result["model_rms"]]),
        row("  of the baseline, as fitted", [f"{value:.2f}" for value in result["baseline_rms"]]),
    ]
    for note in result["notes"]:
        lines += textwrap.wrap(note, 100, initial_indent="  note: ", subsequent_indent=" " * 8)
    return "\n".join([*lines, f"Wrote {result['output']}. Pass it as --baseline."])
