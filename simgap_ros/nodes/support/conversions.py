"""Small conversions between arrays and standard ROS messages."""

from __future__ import annotations

from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Inertia, Vector3

from simgap_ros.arrays import Array
from simgap_ros.model import inertia

_TENSOR = dict(zip(inertia.TENSOR_NAMES, zip(*inertia.TENSOR_ENTRIES, strict=True), strict=True))
_LAST_SECOND = 2**31 - 1  # a stamp's seconds are an int32


def stamp(seconds: float) -> Time:
    whole, nanoseconds = divmod(round(min(max(seconds, 0.0), _LAST_SECOND) * 1e9), 10**9)
    return Time(sec=whole, nanosec=nanoseconds)


def inertia_message(body: Array) -> Inertia:
    """Ten inertial parameters as mass, centre of mass and the tensor about that centre."""
    x, y, z = map(float, inertia.centre_of_mass(body))
    tensor = inertia.central_tensor(body)
    entries = {name: float(tensor[index]) for name, index in _TENSOR.items()}
    return Inertia(m=float(body[0]), com=Vector3(x=x, y=y, z=z), **entries)


def inertia_parameters(message: Any) -> Array:
    """The inverse of `inertia_message`."""
    tensor = np.zeros((3, 3))
    for name, index in _TENSOR.items():
        tensor[index] = tensor[index[::-1]] = getattr(message, name)
    return inertia.parameters(message.m, (message.com.x, message.com.y, message.com.z), tensor)
