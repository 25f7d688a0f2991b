"""What RViz shows: the arm coloured by state, its payload, a part, a force, and the status."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass

import numpy as np
from geometry_msgs.msg import InertiaStamped, WrenchStamped
from visualization_msgs.msg import Marker

from simgap_ros import msg
from simgap_ros.arrays import Array
from simgap_ros.model import inertia
from simgap_ros.nodes.support.messages import inertia_parameters
from simgap_ros.nodes.visualizer.markers import (
    Colour,
    Scene,
    Shape,
    arrow,
    ball,
    ellipsoid,
    label,
    quaternion,
    rod,
)
from simgap_ros.report import phrases
from simgap_ros.report.parts import PartState, Skeleton, part_states

COLOURS: dict[str, Colour] = {
    "agrees": (0.55, 0.85, 0.62, 1.0),
    "unchecked": (0.72, 0.74, 0.77, 1.0),
    "changed": (0.25, 0.58, 1.0, 1.0),
    "undecided": (1.0, 0.7, 0.1, 0.55),  # see-through, for those who cannot tell it by its hue
    "suspect": (1.0, 0.25, 0.2, 1.0),
}
_WHITE: Colour = (1.0, 1.0, 1.0, 1.0)
_JOINT_SHADE = 0.7
_ACROSS = 0.3  # the cosine between a hinge's axis and its link stays below this
_STATUS_WIDTH, _STATUS_LINES = 56, 3
_FURTHEST_GUESS = 0.3  # m from the flange, for a centre of mass that is not determined
_WEIGHTLESS = 1e-6  # kg
_PART: Colour = (0.3, 0.85, 0.95, 1.0)
_FORCE: Colour = (1.0, 0.45, 0.9, 1.0)
_LIGHTEST_PART, _SMALLEST_FORCE = 0.05, 3.0  # kg and N; less would flicker with the noise
_PART_DENSITY = 2700.0  # kg/m³; a part is drawn as a cube of aluminium
_ARROW_SCALE, _LONGEST_ARROW = 0.01, 0.5  # m/N, as in config/simgap.rviz, and m


@dataclass(frozen=True)
class View:
    """What the monitor last said."""

    status: msg.Status | None  # None when it has gone silent
    twin: msg.InertialParameters | None
    moving: bool  # joint positions are arriving
    load: InertiaStamped | None = None  # the running estimates, while they are fresh
    wrench: WrenchStamped | None = None

    def extra(self, key: str, default: str = "") -> str:
        pairs = () if self.status is None else self.status.extra
        return next((str(pair.value) for pair in pairs if pair.key == key), default)

    @property
    def alarmed(self) -> bool:
        return self.moving and self.extra("alarmed") == "true"

    @property
    def state(self) -> str:
        if self.status is None:
            return "no status"
        return (
            str(self.status.state) if self.moving or self.status.state == "waiting" else "no data"
        )

    @property
    def rest(self) -> str:
        """The colour of the parts that nothing has marked."""
        watched = self.status is not None and self.state == "watching" and self.status.confirmed
        routine = self.state == "suspect" and not self.alarmed
        return "agrees" if watched or routine else "unchecked"

    def parts(self) -> dict[str, PartState]:
        suspects = self.status.suspects if self.status and self.alarmed else ()
        if self.twin is None:
            return part_states((), (), suspects)
        ties = [tie.support for tie in self.twin.ties]
        # A flag without ties means that no sparse support explains the data.
        return part_states(self.twin.support, ties, suspects, bool(ties) or not self.twin.flagged)


def scene(shape: Skeleton, view: View) -> Scene:
    drawn = _arm(shape, view) | _status(shape, view)
    if view.twin is None:
        return drawn
    passing = _part(shape, view, view.twin) | _force(shape, view)
    payload = _payload(shape, view.twin)
    if passing:  # its label takes the place of the payload's
        payload.pop(("payload", 2), None)
    return drawn | payload | passing


def _arm(shape: Skeleton, view: View) -> Scene:
    parts, first = view.parts(), float(shape.radii[0])
    drawn: Scene = {
        ("base", 0): rod(shape.foot, shape.points[0], 1.1 * first, COLOURS["unchecked"])
    }
    for number, radius in enumerate(shape.radii.tolist(), 1):
        start, end, axis = shape.points[number - 1], shape.points[number], shape.axes[number - 1]
        link, joint = (parts.get(f"{part}{number}", view.rest) for part in ("link", "joint"))
        # A hinge is a drum across the arm, and a joint that twists the arm is a collar around it.
        hinge = np.abs(axis @ (end - start)) < _ACROSS * np.linalg.norm(end - start)
        housing = (1.1 if hinge else 0.3) * radius * axis
        if not hinge:
            drawn["bends", number] = ball(start, 0.85 * radius, COLOURS[link])
        shade = _JOINT_SHADE if joint == view.rest else 1.0
        drawn["links", number] = rod(start, end, 0.8 * radius, COLOURS[link])
        drawn["joints", number] = rod(start - housing, start + housing, radius, _tint(joint, shade))
        for offset, state, at in ((0, link, (start + end) / 2), (1, joint, start)):
            if state == "undecided":
                above = at + [0.0, 0.0, 2.4 * radius]
                mark = label(above, ["?"], 1.3 * first, _tint(state, alpha=1.0))
                drawn["ties", 2 * number + offset] = mark
    return drawn


def _status(shape: Skeleton, view: View) -> Scene:
    if view.status is None:
        reason = "The monitor is not publishing. Check that it runs."
    elif view.state == "no data":
        reason = "No joint states arrive, so the arm is not being watched."
    else:
        reason = view.status.message
    text = f"{view.state.upper()}: {reason}"
    lines = textwrap.wrap(text, _STATUS_WIDTH, max_lines=_STATUS_LINES, placeholder=" ...")
    if view.twin is not None:
        lines += _twin_lines(view.twin)
    if alarms := view.extra("open_alarms"):
        lines.append(f"{phrases.count(len(alarms.split(',')), 'open alarm')}: see simgap status")
    doubtful = view.twin is not None and (view.twin.flagged or view.twin.ties)
    tone = "undecided" if doubtful and view.rest == "agrees" else view.rest
    colour = _tint("suspect" if view.alarmed else tone, alpha=1.0)
    height = 0.8 * float(shape.radii[0])
    # Under the base, where the arm never is.
    below = shape.foot - [0.0, 0.0, height * (3.0 + 0.6 * len(lines))]
    return {("status", 0): label(below, lines, height, colour)}


def _twin_lines(twin: msg.InertialParameters) -> list[str]:
    if not twin.ties:
        return (
            [f"Changed: {phrases.groups(twin.support)}"]
            if twin.support and not twin.flagged
            else []
        )
    supports = [twin.support, *(tie.support for tie in twin.ties)]
    text = "Undecided: " + ", or ".join(phrases.groups(support) for support in supports)
    return textwrap.wrap(text, _STATUS_WIDTH, max_lines=2, placeholder=" ...")


def _payload(shape: Skeleton, twin: msg.InertialParameters) -> Scene:
    load, size = twin.payload, float(shape.radii[0])
    body, centre = inertia_parameters(load.inertia), shape.flange[:3, 3]
    if not np.isfinite(body).all():
        return {}
    drawn: Scene = {}
    if abs(body[0]) > _WEIGHTLESS:
        centre = (shape.flange @ [*_drawn_centre(load), 1.0])[:3]
        state = "undecided" if twin.flagged else "changed" if body[0] > 0 else "unchecked"
        drawn["payload", 0] = ball(centre, 0.25 * size, _WHITE)
        spreads, axes = _spreads(body)
        vague = any(name != "mass" for name in load.undetermined)
        colour = _tint(state, alpha=0.2 if vague else 0.5)
        drawn["payload", 1] = ellipsoid(centre, shape.flange[:3, :3] @ axes, spreads, colour)
    if lines := _payload_lines(twin):
        # On the far side from the wrist, and clear of it by the height of the text.
        side = 1.0 if shape.flange[2, 2] > 0 else -1.0
        at = centre + [0.0, 0.0, side * size * (1.8 + 0.4 * len(lines))]
        colour = _tint("undecided", alpha=1.0) if twin.flagged else _WHITE
        drawn["payload", 2] = label(at, lines, 0.7 * size, colour)
    return drawn


def _part(shape: Skeleton, view: View, twin: msg.InertialParameters) -> Scene:
    """What the flange holds beyond its adopted load."""
    if view.load is None:
        return {}
    part = inertia_parameters(view.load.inertia) - inertia_parameters(twin.flange_load.inertia)
    margin = 2.0 * float(view.extra("load_mass_sd", "0"))
    if not part[0] > max(_LIGHTEST_PART, margin):
        return {}
    offset = np.clip(inertia.centre_of_mass(part), -_FURTHEST_GUESS, _FURTHEST_GUESS)
    centre, side = (shape.flange @ [*offset, 1.0])[:3], np.cbrt(part[0] / _PART_DENSITY)
    box = Shape(Marker.CUBE, centre, [side] * 3, _PART, quaternion(shape.flange[:3, :3]))
    text = "part " + phrases.estimate(part[0], (part[0] - margin, part[0] + margin), "kg")
    size = float(shape.radii[0])
    under = centre - [0.0, 0.0, side / 2 + size]
    return {("part", 0): box, ("part", 1): label(under, [text], 0.8 * size, _PART)}


def _force(shape: Skeleton, view: View) -> Scene:
    """An arrow that ends at the flange."""
    if view.wrench is None:
        return {}
    local, size = view.wrench.wrench.force, float(shape.radii[0])
    force = shape.flange[:3, :3] @ [local.x, local.y, local.z]
    if not (newtons := float(np.linalg.norm(force))) > _SMALLEST_FORCE:
        return {}
    along = force * min(_ARROW_SCALE, _LONGEST_ARROW / newtons)
    start, sure = shape.flange[:3, 3] - along, view.extra("wrench_reliable") != "false"
    text = f"{newtons:.0f} N" if sure else f"{newtons:.0f} N?"
    return {
        ("force", 0): arrow(start, along, 0.2 * size, _FORCE),
        ("force", 1): label(start - [0.0, 0.0, 0.7 * size], [text], 0.8 * size, _FORCE),
    }


def _drawn_centre(load: msg.Load) -> Array:
    com = np.array([load.inertia.com.x, load.inertia.com.y, load.inertia.com.z])
    guessed = [f"com_{axis}" in load.undetermined for axis in "xyz"]
    return np.where(guessed, np.clip(com, -_FURTHEST_GUESS, _FURTHEST_GUESS), com)


def _spreads(body: Array) -> tuple[Array, Array]:
    """Diameters and axes of the uniform solid ellipsoid with this mass and inertia."""
    tensor = inertia.central_tensor(body) / body[0]
    second_moments, axes = np.linalg.eigh(0.5 * np.trace(tensor) * np.eye(3) - tensor)
    return 2 * np.sqrt(5 * np.maximum(second_moments, 0.0)), axes


def _payload_lines(twin: msg.InertialParameters) -> list[str]:
    payload, lines = twin.payload, []
    if abs(payload.inertia.m) > _WEIGHTLESS:
        lines.append(f"payload {_mass(payload, twin.flagged)}")
        hidden = {"com" if name.startswith("com") else name[0] for name in payload.undetermined}
        names = [name for key, name in (("com", "centre"), ("i", "inertia")) if key in hidden]
        lines += [f"{phrases.listing(names)} not determined"] if names else []
    if abs(twin.flange_load.inertia.m - payload.inertia.m) > _WEIGHTLESS:
        lines.append(f"flange load {_mass(twin.flange_load, twin.flagged)}")
    if twin.flagged:
        lines.append("flagged: do not trust")
    return [twin.tool, *lines] if twin.tool and lines else lines


def _mass(load: msg.Load, flagged: bool) -> str:
    if "mass" in load.undetermined:
        return "mass not determined"
    # Bags of release 0.1 have no apparent mass: their mass is that.
    extra = {pair.key: pair.value for pair in load.extra}
    mass = float(extra.get("apparent_mass", load.inertia.m))
    if flagged:
        return f"about {phrases.significant(mass, 2)} kg?"
    own = next(((one.low, one.high) for one in load.confidence if one.name == "mass"), (mass, mass))
    apparent = extra.get("apparent_mass_interval")
    low, high = map(float, apparent.split(",") if apparent else own)
    return phrases.estimate(mass, (low, high), "kg")


def _tint(state: str, shade: float = 1.0, alpha: float | None = None) -> Colour:
    red, green, blue, own_alpha = COLOURS[state]
    return shade * red, shade * green, shade * blue, own_alpha if alpha is None else alpha
