"""Links that could exist but hardly do, as after a slipped decimal point or a wrong unit."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm

_HEAVIER = 4.0  # than any other link; in the makers' arms that ratio stays below 2
_LIGHTER = 100.0  # than the median link; the iiwa's last link is 13 times lighter
_HEAVIEST = 2000.0  # kg; more is in grams
_LONGEST = 5.0  # m from one joint to the next; more is in mm or cm
_LEAST_SIZE = 0.25  # m, for an arm whose joints all lie close together


def implausible_links(arm: Arm) -> Iterator[str]:
    """A warning for each link whose figures are out of proportion to the rest of the arm."""
    bodies = np.array([link.inertia for link in arm.links])
    bodies[-1] -= arm.flange_to_link @ arm.tool_in_model  # a tool may be of any size
    offsets = [0.0, *(float(np.linalg.norm(link.placement[:3, 3])) for link in arm.links[1:])]
    reach = 2.0 * max(*offsets, _LEAST_SIZE)
    for index, (link, body) in enumerate(zip(arm.links, bodies, strict=True)):
        mass, others = body[0], np.delete(bodies[:, 0], index)
        centre = np.linalg.norm(inertia.centre_of_mass(body))
        comparable = len(others) > 1 and mass > 0.0
        if offsets[index] > _LONGEST:
            problem = f"starts {offsets[index]:.3g} m from the joint before"
        elif mass > _HEAVIEST or (comparable and mass > _HEAVIER * others.max()):
            problem = f"weighs {mass:.3g} kg, and no other more than {others.max(initial=0):.3g} kg"
        elif comparable and mass < np.median(others) / _LIGHTER:
            problem = f"weighs {mass:.3g} kg, and the others about {np.median(others):.3g} kg"
        elif centre > reach:
            problem = f"has its centre of mass {centre:.3g} m from its joint"
        elif mass > 0.0 and (moment := inertia.central_tensor(body).max()) > mass * reach**2:
            problem = f"has an inertia of {moment:.3g} kg m² at {mass:.3g} kg"
        else:
            continue
        yield f"The link '{link.name}' {problem}, which is implausible. Check it in the model."
