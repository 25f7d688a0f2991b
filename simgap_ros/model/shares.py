"""Share one lumped inertia among several bodies, each of which must be valid by itself."""

from __future__ import annotations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model import inertia

# MuJoCo refuses a moving body without mass or extent. These floors cost below 1e-6 N m.
LEAST_MASS = 1e-8  # kg
_LEAST_MOMENT = 1e-12  # kg m²


def is_solid(body: Array) -> bool:
    """Whether the body is valid with room for rounding, so that every engine loads it."""
    least = np.linalg.eigvalsh(_spread(body))[0]
    return bool(body[0] >= LEAST_MASS / 2 and least >= _LEAST_MOMENT / 2)


def solid(body: Array) -> Array:
    """The nearest solid body with the same mass and centre of mass."""
    if is_solid(body):
        return body
    if body[0] < LEAST_MASS:
        return _body(LEAST_MASS, np.zeros(3), _LEAST_MOMENT * np.eye(3))
    return _body(body[0], inertia.centre_of_mass(body), _power(_spread(body), 1.0))


def share(total: Array, guesses: list[Array]) -> list[Array]:
    """Solid bodies that sum to the valid `total`, from guesses whose masses already do.

    The guesses keep their masses. They keep their centres too where `total` has room for that, and
    are otherwise all stretched alike.
    """
    parts = [solid(guess) for guess in guesses]
    whole = np.sum(parts, axis=0)
    inner = np.sum([_spread(part) for part in parts], axis=0)
    room = _spread(total) - (_spread(whole) - inner)
    outer: Array = np.eye(3)
    if np.linalg.eigvalsh(room)[0] >= 0.0:
        stretch = _transport(inner, room)
    else:
        stretch = outer = _transport(_spread(whole), _spread(total))
    old, new = inertia.centre_of_mass(whole), inertia.centre_of_mass(total)
    centres = [new + outer @ (inertia.centre_of_mass(part) - old) for part in parts]
    return [
        solid(_body(part[0], centre, stretch @ _spread(part) @ stretch.T))
        for part, centre in zip(parts, centres, strict=True)
    ]


def share_link(total: Array, own: Array, attached: list[Array]) -> list[Array]:
    """A link's inertia as its own body followed by the attached ones, all in one frame.

    The own body takes the whole change if it can. Otherwise lost mass comes off the attached
    bodies, as when a hand that is in the model has been taken off.
    """
    carried = np.sum([np.zeros(10), *attached], axis=0)
    if not attached or inertia.is_valid(total - carried):
        return [solid(total - carried), *attached]
    own = solid(own)
    # A link that has become lighter than its own body keeps a trace for the attached ones.
    kept = float(np.clip((total[0] - own[0]) / carried[0], 1e-4, 1.0))
    rest = total - kept * carried
    guess = _body(rest[0], inertia.centre_of_mass(rest), _spread(own))
    return share(total, [guess, *(kept * body for body in attached)])


def _spread(body: Array) -> Array:
    """The 3×3 second moment of the mass about its centre."""
    tensor = inertia.central_tensor(body)
    return 0.5 * np.trace(tensor) * np.eye(3) - tensor


def _body(mass: float, centre: Array, spread: Array) -> Array:
    return inertia.parameters(mass, centre, np.trace(spread) * np.eye(3) - spread)


def _transport(start: Array, end: Array) -> Array:
    """A = E^½ S^−½, for which A S Aᵀ = E: it takes one second moment (3, 3) to another."""
    return _power(end, 0.5) @ _power(start, -0.5)


def _power(matrix: Array, exponent: float) -> Array:
    """Of a symmetric matrix V·Λ·Vᵀ: V·Λ^exponent·Vᵀ."""
    values, axes = np.linalg.eigh(matrix)
    return axes * np.maximum(values, _LEAST_MOMENT) ** exponent @ axes.T
