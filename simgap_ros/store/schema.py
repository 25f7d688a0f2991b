"""The stored keys of models, baselines and calibrations. docs/storage.md explains each.

A key is never renamed or removed. A new one needs a default, since old files lack it.
"""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.model.arm import Arm, Drive, Link, Source
from simgap_ros.model.layout import Layout
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.store.codec import (
    BOUND,
    FLAG,
    INTEGER,
    INTERVAL,
    NUMBER,
    PATH,
    TEXT,
    TEXTS,
    Codec,
    MalformedError,
    array,
    choice,
    dict_of,
    optional,
    put,
    record,
    take,
    tuple_of,
)
from simgap_ros.twin.hose import Lift
from simgap_ros.twin.result import Calibration, Load, Tie
from simgap_ros.twin.twin import Baseline, Noise, Twin

BODY = array(10)
POSE = array(4, 4)
_LINK = record(
    Link,
    name=TEXT,
    joint_name=TEXT,
    placement=POSE,
    axis=array(3),
    inertia=BODY,
    drive=record(
        Drive,
        lower=BOUND,
        upper=BOUND,
        speed_limit=BOUND,
        torque_limit=BOUND,
        armature=NUMBER,
        coulomb=NUMBER,
        viscous=NUMBER,
    ),
    body_pose=POSE,
)
ARM = record(
    Arm,
    name=TEXT,
    preset=optional(TEXT),
    torque=choice("link", "motor"),
    gravity=array(3),
    home=array(None),
    flange_name=TEXT,
    flange=POSE,
    tool_in_model=BODY,
    links=tuple_of(_LINK),
    source=record(Source, format=choice("urdf", "mjcf"), path=optional(PATH), text=TEXT),
    warnings=TEXTS,
    flange_guessed=FLAG,
)
LIFT = record(Lift, mean=NUMBER, spread=NUMBER)
_OWN_MASS = {"mass": NUMBER, "mass_interval": INTERVAL}
_APPARENT_LOAD = record(
    Load,
    apparent_mass=NUMBER,
    apparent_mass_interval=INTERVAL,
    com=array(3, finite=False),
    com_interval=array(3, 2, finite=False),
    inertia=array(6, finite=False),
    inertia_interval=array(6, 2, finite=False),
    undetermined=TEXTS,
    parameters=BODY,
    lift=LIFT,
)


def _decode_load(tree: Any) -> Load:
    """Files from before the apparent mass have one mass, which serves as both."""
    own = {f"apparent_{key}": codec.take(tree, key) for key, codec in _OWN_MASS.items()}
    load: Load = _APPARENT_LOAD.decode(own | tree)
    return load


_LOAD = Codec(lambda load: put(load, _OWN_MASS) | _APPARENT_LOAD.encode(load), _decode_load)
_CONDITIONING = record(
    Conditioning,
    torque_sign=choice(1, -1),
    torque_delay=NUMBER,
    torque_lag=NUMBER,
    position_scale=NUMBER,
    torque_scale=NUMBER,
    tilt=tuple_of(NUMBER),
)
# Settings are stored under their parameters' names, which are public already.
_BY_TYPE = {float: NUMBER, int: INTEGER, bool: FLAG, str: TEXT}
SETTINGS = record(
    Settings, **{field.name: _BY_TYPE[type(field.default)] for field in fields(Settings)}
)


def coefficients(layout: Layout) -> Codec:
    """A vector of coefficients, by group; groups that are zero are left out."""
    groups, whole = layout.groups | {"armature": layout.armature}, array(layout.size)

    def encode(vector: Array) -> dict[str, Array]:
        vector = whole.encode(vector)
        return {name: vector[span] for name, span in groups.items() if vector[span].any()}

    def decode(tree: Any) -> Array:
        vector = np.zeros(layout.size)
        for name in dict_of(array(None)).decode(tree):
            if name not in groups:
                raise MalformedError("this arm has no such group", name)
            vector[groups[name]] = array(len(vector[groups[name]])).take(tree, name)
        return vector

    return Codec(encode, decode)


def covariance(size: int) -> Codec:
    """A square matrix, as its block of the rows and columns that are not zero."""

    def encode(matrix: Array) -> dict[str, Any]:
        matrix = array(size, size).encode(matrix)
        used = np.flatnonzero(matrix.any(axis=0) | matrix.any(axis=1))
        return {"indices": used, "block": matrix[np.ix_(used, used)]}

    def decode(tree: Any) -> Array:
        used = array(None, dtype=int).take(tree, "indices")
        if not ((used >= 0) & (used < size)).all():
            raise MalformedError("an index is out of range", "indices")
        matrix = np.zeros((size, size))
        if len(used):
            matrix[np.ix_(used, used)] = array(len(used), len(used)).take(tree, "block")
        return matrix

    return Codec(encode, decode)


def baseline(layout: Layout) -> Codec:
    per_joint = array(layout.joints)
    return record(
        Baseline,
        duration=NUMBER,
        motion_time=NUMBER,
        notes=TEXTS,
        fitted_on=TEXTS,
        mounted=BODY,
        mounted_origin=choice("declared", "estimated", "unknown"),
        conditioning=_CONDITIONING,
        noise=record(
            Noise,
            white=per_joint,
            disturbance=per_joint,
            correlation_time=per_joint,
            misfit=per_joint,
            at_rest=per_joint,
            stiction=per_joint,
            stiction_rate=NUMBER,
            pose_scatter=optional(per_joint),
        ),
        correction=coefficients(layout),
        covariance=covariance(layout.size),
        poses=tuple_of(per_joint),
        digest=TEXT,
        scale_doubt=NUMBER,
        mounted_doubt=optional(array(10, 10)),
    )


def twin(arm: Arm) -> Codec:
    """A twin without its model, which is stored once beside it."""
    keys = {
        "support": TEXTS,
        "change": coefficients(arm.layout),
        "baseline": optional(baseline(arm.layout)),
    }
    return Codec(lambda value: put(value, keys), lambda tree: Twin(arm, **take(tree, Twin, keys)))


def calibration(arm: Arm) -> Codec:
    """A calibration without its model. It starts with the keys that `calibrate --json` prints."""
    tie = record(Tie, support=TEXTS, payload_mass=NUMBER, change=coefficients(arm.layout))
    keys = {
        "flagged": FLAG,
        "payload": _LOAD,
        "flange_load": _LOAD,
        "leakage": dict_of(INTERVAL),
        "method": TEXT,
        "identifier": INTEGER,
        "tool": TEXT,
        "verified": FLAG,
        "explained": FLAG,
        "selected": TEXTS,
        "notes": TEXTS,
        "doubts": TEXTS,
        "next_step": TEXT,
        "fitted_on": TEXTS,
        "held_out_before": optional(array(arm.joints, finite=False)),
        "held_out_after": optional(array(arm.joints, finite=False)),
        "covariance": covariance(arm.layout.size),
    }

    def encode(value: Calibration) -> dict[str, Any]:
        return {
            "support": TEXTS.encode(value.twin.support),
            "ties": [TEXTS.encode(other.support) for other in value.ties],
            **put(value, keys),
            "tied_twins": tuple_of(tie).encode(value.ties),
            **twin(arm).encode(value.twin),
        }

    def decode(tree: Any) -> Calibration:
        decoded = Calibration(twin(arm).decode(tree), **take(tree, Calibration, keys))
        return replace(decoded, ties=tuple_of(tie).take(tree, "tied_twins"))

    return Codec(encode, decode)
