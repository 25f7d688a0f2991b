"""A tool in the forms that descriptions and robot controllers ask for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import RefusedError
from simgap_ros.model import inertia
from simgap_ros.model.inertia import TENSOR_NAMES
from simgap_ros.outputs import FileKind
from simgap_ros.settings import Settings
from simgap_ros.tools import desk
from simgap_ros.tools.bodies import possible_tensor, tensor_entries
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.result import Load
from simgap_ros.twin.summary import load_of
from simgap_ros.twin.tool import Tool

_FLAGGED = "This tool is flagged, so these figures cannot be trusted. simgap tools says why."
_NO_INERTIA = "The inertia is not measured: it is only a possible one."
_NO_TCP = (
    "The file puts the TCP at the flange and has no collision model. To keep yours, download "
    "Desk's file and give it as --into."
)
_MOMENTS = TENSOR_NAMES[:3]
# Half-widths beyond which a figure is not given out.
_USELESS_MASS = 0.1  # kg
_USELESS_COM, _USELESS_MOMENT = 0.05, 0.03  # m and kg m, both


@dataclass(frozen=True)
class Exported:
    text: str
    figures: dict[str, Any]  # the same numbers, under the target's own names
    warnings: tuple[str, ...] = ()


def tool_load(tool: Tool) -> Load:
    """Its figures with their intervals, which have no width where the user gave the figures."""
    covariance = np.zeros((10, 10)) if tool.covariance is None else tool.covariance
    if tool.origin == "measured":
        accuracy = Settings.sensor_accuracy, tool.scale_doubt
        covariance = covariance + accuracy_covariance(tool.parameters, *accuracy)
    return load_of(tool.parameters, covariance, tool.lift)


def export_tool(tool: Tool, target: str) -> Exported:
    """`target` is one of `TARGETS`."""
    mass = float(tool.parameters[0])
    if mass <= 0.0:
        raise RefusedError(
            f"The tool '{tool.name}' weighs {mass:.3f} kg, so it is less than the flange carried "
            "at commissioning, and that was not known.",
            "Commission anew with `mounted` set to 'bare' or to a tool file.",
        )
    load = tool_load(tool)
    _refuse_vague(tool.name, load)
    com, tensor = inertia.centre_of_mass(tool.parameters), possible_tensor(tool.parameters)
    text, figures = TARGETS[target](re.sub(r"\W", "_", tool.name), mass, com, tensor)
    if tool.flagged:  # the file outlives the terminal that showed the warning
        text += _comment(_FLAGGED, target)
    if {*_MOMENTS} <= {*load.undetermined}:
        text += _comment(_NO_INERTIA, target)
    return Exported(text, figures, tuple(_warnings(tool, load, tensor)))


def as_desk_file(exported: Exported, into: Mapping[str, Any] | None) -> Exported:
    """An export for Desk as the file to upload, with the other keys of `into`."""
    warnings = (*exported.warnings, *[_NO_TCP] * (into is None))
    return Exported(desk.desk_text(exported.figures, into), exported.figures, warnings)


def flag_warning(tool: Tool) -> str:
    return " ".join([f"'{tool.name}' is flagged, so its figures cannot be trusted.", *tool.doubts])


def _comment(words: str, target: str) -> str:
    return f"<!-- {words} -->\n" if target == "xacro" else f"# {words}\n"


def _refuse_vague(name: str, load: Load) -> None:
    """A file or a form keeps no interval, so a figure that is no better than a guess stays out."""
    mass, (_, high) = load.apparent_mass, load.apparent_mass_interval
    reach = float(np.max(load.com_interval[:, 1] - load.com))
    if "mass" in load.undetermined and high - mass > min(_USELESS_MASS, mass):
        what = f"mass of '{name}' is {mass:.2f} ± {high - mass:.2f} kg"
    elif reach > _USELESS_COM and mass * reach > _USELESS_MOMENT:
        what = f"centre of mass of '{name}' is known only to ± {1e3 * reach:.0f} mm"
    else:
        return
    raise RefusedError(
        f"The {what}, which is too vague to use.",
        "Weigh it against a baseline, with the flange tilted several ways, near and far.",
    )


def _warnings(tool: Tool, load: Load, tensor: Array) -> Iterable[str]:
    if tool.flagged:
        yield flag_warning(tool)
    if tool.lift.is_shown:
        yield (
            f"These figures include a hose's pull, as gravity compensation needs. '{tool.name}' "
            f"itself has about {load.mass:.2f} kg."
        )
    if vague := load.undetermined:
        yield f"These figures of '{tool.name}' are not well known: {', '.join(vague)}."
    moved = np.abs(tensor - inertia.central_tensor(tool.parameters)).max()
    if moved > 0.01 * np.abs(tensor).max():
        yield f"The inertia is the nearest that a solid body can have, {moved:.2g} kg m² away."


def _tool_file(name: str, mass: float, com: Array, tensor: Array) -> tuple[str, dict[str, Any]]:
    entries = tensor_entries(tensor)
    text = (
        f"mass: {mass:.6f}  # kg\n"
        f"com: [{_row(com, 6, ', ')}]  # m, in the flange frame\n"
        f"inertia: [{_row(entries, 10, ', ')}]  # kg m^2: {', '.join(TENSOR_NAMES)}\n"
    )
    return text, {"mass": mass, "com": com.tolist(), "inertia": entries.tolist()}


def _xacro(name: str, mass: float, com: Array, tensor: Array) -> tuple[str, dict[str, Any]]:
    entries = zip(TENSOR_NAMES, _row(tensor_entries(tensor), 10).split(), strict=True)
    macro = name if name[0].isalpha() else f"tool_{name}"
    text = f"""\
<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <!-- All that the bare flange carries. Use: <xacro:{macro} parent="the flange's link"/> -->
  <xacro:macro name="{macro}" params="parent prefix:=''">
    <link name="${{prefix}}{macro}">
      <inertial>
        <origin xyz="{_row(com, 6)}" rpy="0 0 0"/>
        <mass value="{mass:.6f}"/>
        <inertia {" ".join(f'{key}="{value}"' for key, value in entries)}/>
      </inertial>
    </link>
    <joint name="${{prefix}}{macro}_joint" type="fixed">
      <parent link="${{parent}}"/>
      <child link="${{prefix}}{macro}"/>
    </joint>
  </xacro:macro>
</robot>
"""
    return text, _tool_file(name, mass, com, tensor)[1]


def _desk(name: str, mass: float, com: Array, tensor: Array) -> tuple[str, dict[str, Any]]:
    rows = ("\n" + " " * 32).join(_row(row, 8, "  ", width=11) for row in tensor)
    text = (
        f"Mass (kg)                       {mass:11.4f}\n"
        f"Flange to centre of mass (m)    {_row(com, 5, '  ', width=11)}\n"
        f"Inertia tensor (kg m^2)         {rows}\n"
    )
    return text, {"mass": mass, "centerOfMass": com.tolist(), "inertia": tensor.ravel("F").tolist()}


def _iiwa(name: str, mass: float, com: Array, tensor: Array) -> tuple[str, dict[str, Any]]:
    """Sunrise takes mm, and principal moments whose axes are turned about Z, Y' and X''."""
    moments, axes = _principal(tensor)
    radians = [
        np.arctan2(axes[1, 0], axes[0, 0]),
        -np.arcsin(axes[2, 0]),
        np.arctan2(axes[2, 1], axes[2, 2]),
    ]
    angles, centre = np.degrees(radians), 1e3 * com
    text = (
        f"Mass (kg)                       {mass:11.4f}\n"
        f"Centre of mass X Y Z (mm)       {_row(centre, 2, '  ', width=11)}\n"
        f"Principal axes A B C (deg)      {_row(angles, 2, '  ', width=11)}\n"
        f"Moments jX jY jZ (kg m^2)       {_row(moments, 8, '  ', width=11)}\n"
    )
    names = ("X", "Y", "Z", "A", "B", "C", "jX", "jY", "jZ")
    values = np.concatenate([centre, angles, moments]).tolist()
    return text, {"mass": mass, **dict(zip(names, values, strict=True))}


def _principal(tensor: Array) -> tuple[Array, Array]:
    """Principal moments and axes, the axes as near to the flange's as they can be."""
    rounded = np.where(np.abs(tensor) < 1e-9 * np.abs(tensor).max(), 0.0, tensor)
    moments, axes = np.linalg.eigh(rounded)
    order = list(max(permutations(range(3)), key=lambda o: np.abs(np.diag(axes[:, o])).sum()))
    axes = axes[:, order] * np.where(np.diag(axes[:, order]) < 0.0, -1.0, 1.0)
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return moments[order], axes


def _row(values: Array, decimals: int, between: str = " ", width: int = 1) -> str:
    return between.join(f"{round(value, decimals) + 0.0:{width}.{decimals}f}" for value in values)


TARGETS = {"xacro": _xacro, "desk": _desk, "iiwa": _iiwa, "yaml": _tool_file}
KINDS = {
    "xacro": FileKind("exported tool", rb"<!-- All that the bare flange carries\. Use: "),
    "desk": FileKind(
        "export for Desk", rb"\AMass \(kg\) .*\nFlange to|\}%b\Z" % desk.MARK.encode()
    ),
    "iiwa": FileKind("export for the iiwa", rb"\AMass \(kg\) .*\nCentre of mass X Y Z"),
    "yaml": FileKind("exported tool", rb"\Amass: \d+\.\d{6}  # kg\n.*  # m, in the flange frame\n"),
}
