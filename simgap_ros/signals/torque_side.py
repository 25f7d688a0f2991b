"""Notice that the torques include the drives although they are said not to, or the reverse."""

from __future__ import annotations

import numpy as np

from simgap_ros.signals.probe import Probe

_SENSED_FRICTION = 0.005  # of a joint's torque scale: the seals that a link-side sensor still sees
_GEARBOX_FRICTION = 0.04  # likewise, and more than any link-side sensor sees
_SURE = 3.0  # standard deviations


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
    for term in ("coulomb", "viscous"):
        drives[layout.term(term)] = arm.drives(term)
        prior[layout.term(term)] = _SENSED_FRICTION * probe.scales + 0.3 * arm.drives(term)
    drives[layout.armature] = arm.drives("armature")
    prior[layout.armature] = 0.1 * arm.drives("armature")
    answer = probe.ask([probe.regressor @ drives], probe.torque - probe.rigid_torque, prior)
    return float(answer.value[0]), float(answer.deviation[0])


def _has_gearbox_friction(probe: Probe) -> bool:
    answer = probe.ask([], probe.torque - probe.rigid_torque)
    coulomb = probe.arm.layout.term("coulomb")
    least = answer.coefficients[coulomb] - _SURE * answer.deviations[coulomb]
    return bool((least > _GEARBOX_FRICTION * probe.scales).sum() > probe.arm.joints / 3)
