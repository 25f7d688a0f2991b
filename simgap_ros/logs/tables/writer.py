"""Write samples as the plain table that every command reads."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from simgap_ros.signals.samples import Samples


def write_table(path: str | Path, samples: Samples) -> None:
    """`time,q1…qn,tau1…taun` in s, rad and N m, then the commands and pauses if there are any."""
    header, columns = ["time"], [samples.time]
    for stem, values in (
        ("q", samples.position),
        ("tau", samples.torque),
        ("q_cmd", samples.commanded_position),
        ("tau_cmd", samples.commanded_torque),
    ):
        if values is not None:
            header += [f"{stem}{joint + 1}" for joint in range(values.shape[1])]
            columns.append(values)
    if samples.paused is not None:
        header.append("paused")
        columns.append(samples.paused.astype(float))
    formats = ["%.9f"] + ["%.12g"] * (len(header) - 1)
    np.savetxt(path, np.column_stack(columns), formats, ",", header=",".join(header), comments="")
