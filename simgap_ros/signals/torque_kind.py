"""What the effort is: its sign, whether it is a torque at all, and on which side of the gears."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import SignalError
from simgap_ros.model.plausibility import implausible_links
from simgap_ros.signals.mounting import Mounting
from simgap_ros.signals.probe import Probe

_SIGN_EVIDENCE = 16.0  # χ² by which one sign must beat the other
_VAGUE = 0.5  # standard deviation at which the model's torque is lost in its own errors
_SHARP = 0.22  # and at which the links' weight has been told from a tool's
_TOO_SMALL = 0.25  # gain below which no wrong model or gearbox friction explains it
_TOO_LARGE = 3.0  # and above which no tool that it can hold explains it
_LINKS_POSSIBLE = (0.42, 1.9)  # of the model's weight; real arms have shown from 0.58 to 1.3
_LINKS_USUAL = (0.62, 1.45)
_LINK_EXPLAINS = 0.1  # how near to 1 the gain must come once a single link's mass is free
_SEAL_FRICTION = 0.005  # of the largest torque scale: what a link-side sensor still sees
_GEARBOX_FRICTION = 0.04  # of a joint's torque scale, and more than any link-side sensor sees
_SURE = 3.0  # standard deviations
_CURRENT_REMEDY = (
    "Use the measured joint torque in N m (multiply a current by the torque constant and the "
    "gear ratio, and pass --torque motor), and check --robot, --gravity and the joints' order."
)


@dataclass(frozen=True)
class Gain:
    """k in τ = k τ_model + whatever the probe allows, with its standard deviation."""

    value: float
    deviation: float

    @classmethod
    def of(cls, probe: Probe, prior: Array | None = None) -> Gain:
        answer = probe.ask([probe.rigid_torque], prior=prior)
        return cls(float(answer.value[0]), float(answer.deviation[0]))

    @property
    def vague(self) -> bool:
        """A gain of 1000 is clear even if it is known only to 5."""
        return self.deviation > _VAGUE * max(abs(self.value) / _TOO_LARGE, 1.0)

    @property
    def sign(self) -> int | None:
        evidence = 4.0 * abs(self.value) / self.deviation**2
        decided = not self.vague and (evidence > _SIGN_EVIDENCE or self.deviation > _VAGUE)
        return int(np.sign(self.value)) if decided else None


def check_gain(probe: Probe, gain: Gain, mounting: Mounting | None) -> list[str]:
    """Refuse torques that are far from the model's in size, and warn of those that are off."""
    if gain.vague:
        return []
    if mounting is not None and mounting.lacks(probe.arm.gravity):
        raise SignalError(
            "The effort lacks gravity, as a commanded torque does.",
            "Use the measured joint torque. If this is a simulator with gravity switched off, "
            "pass --gravity 0 0 0.",
        )
    links = Gain.of(probe, probe.heavy_prior)
    plainly_small = np.linalg.norm(probe.torque) < 0.6 * np.linalg.norm(probe.rigid_torque)
    sharp = links.deviation < _SHARP
    size = abs(links.value if sharp else gain.value)
    low, high = _LINKS_POSSIBLE if sharp else (_TOO_SMALL, _TOO_LARGE + 3.0 * gain.deviation)
    if size > high or (size < low and (sharp or plainly_small)):
        raise _far_from_model(probe, size)
    if sharp and not _LINKS_USUAL[0] < size < _LINKS_USUAL[1]:
        return [
            f"The effort is {size:.2f} times the model's torque, which no tool explains. "
            "Check --robot, and that the effort is in N m rather than a motor current."
        ]
    return []


def _far_from_model(probe: Probe, size: float) -> SignalError:
    """Torques and masses scale alike, so only the model's own limits can say which is wrong."""
    arm = probe.arm
    mass = sum(link.inertia[0] for link in arm.links)
    overloaded = np.abs(probe.rigid_torque).mean(axis=0) > arm.drives("torque_limit")
    if size < 1.0 and overloaded.any():
        return SignalError(
            f"The model's masses seem {1.0 / size:.2g} times too large: its links weigh "
            f"{mass:.3g} kg, more than its own torque limits can hold.",
            "Check the masses in the model, and their unit.",
        )
    lacking = "it lacks gravity, as a commanded or external torque does, or " * bool(size < 1.0)
    figure = np.format_float_positional(size, 3 if size > 1.0 else 2, fractional=False, trim="-")
    return SignalError(
        f"The effort is {'only ' * bool(size < 1.0)}{figure} times the model's torque: {lacking}it "
        f"is a motor current or in another unit, or the model's masses ({mass:.3g} kg) are wrong.",
        _CURRENT_REMEDY,
    )


def faulty_link(probe: Probe) -> str | None:
    """What is wrong with the model, if a link is a likelier cause than the torques."""
    arm = probe.arm
    if found := " ".join(implausible_links(arm)):
        return found
    explanations = []
    # Gravity hardly shows the first link, and the last may be a tool.
    for index in range(1, arm.joints - 1):
        own = arm.layout.link(index)
        link = probe.regressor[:, :, own] @ arm.nominal[own]
        answer = probe.ask([probe.rigid_torque - link, link], prior=probe.heavy_prior)
        rest, share = np.abs(answer.value[0]), answer.value[1] * np.sign(answer.value[0])
        sharp = answer.deviation[0] < _SHARP and abs(share - 1.0) > _SURE * answer.deviation[1]
        if (
            sharp
            and abs(rest - 1.0) < _LINK_EXPLAINS + answer.deviation[0]
            and share > -answer.deviation[1]
        ):
            explanations.append((abs(rest - 1.0), index, share))
    if not explanations:
        return None
    _, index, share = min(explanations)
    return (
        f"The torques fit if the link '{arm.links[index].name}' is much "
        f"{'lighter' if share < 1.0 else 'heavier'} than the model's "
        f"{arm.links[index].inertia[0]:.3g} kg. Check it and its neighbours in the model."
    )


def torque_side_warnings(probe: Probe) -> list[str]:
    """`probe` holds conditioned rows."""
    share, deviation = _share_of_drives(probe)
    if probe.arm.torque == "motor":
        if share + _SURE * deviation < 0.6:
            return [
                "The torques lack the model's rotor inertia and friction, as link-side sensors "
                "do. Pass --torque link."
            ]
    elif share - _SURE * deviation > 0.5 or _has_gearbox_friction(probe):
        return [
            "The torques include rotor inertia or gearbox friction, as those of a simulator or "
            "from motor currents do. Pass --torque motor."
        ]
    return []


def _share_of_drives(probe: Probe) -> tuple[float, float]:
    """How much of the torque that the model's drives would take is in the data."""
    arm, layout = probe.arm, probe.arm.layout
    drives, prior = np.zeros(layout.size), probe.prior.copy()
    # Makers' URDFs state a token friction, which any seal exceeds. That tells nothing.
    seals = _SEAL_FRICTION * probe.scales.max()
    for term in ("coulomb", "viscous"):
        drives[layout.term(term)] = np.where(arm.drives(term) > seals, arm.drives(term), 0.0)
        prior[layout.term(term)] = seals + 0.3 * arm.drives(term)
    drives[layout.armature] = arm.drives("armature")
    prior[layout.armature] = 0.1 * arm.drives("armature")
    answer = probe.ask([probe.regressor @ drives], probe.torque - probe.rigid_torque, prior)
    return float(answer.value[0]), float(answer.deviation[0])


def _has_gearbox_friction(probe: Probe) -> bool:
    answer, coulomb = probe.plain_fit, probe.arm.layout.term("coulomb")
    least = answer.coefficients[coulomb] - _SURE * answer.deviations[coulomb]
    return bool((least > _GEARBOX_FRICTION * probe.scales).sum() > probe.arm.joints / 3)
