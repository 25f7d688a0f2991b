"""Requests and answers as bytes, for a calibrator in another process or on another host.

The bytes are a compressed NumPy archive: one JSON tree in the stored files' keys, and its arrays
beside it, bit for bit.
"""

from __future__ import annotations

import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile

import numpy as np

from simgap_ros.errors import InputError, StateError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.exchange import Answer, Request
from simgap_ros.signals.rows import Rows
from simgap_ros.store import schema
from simgap_ros.store.codec import (
    FLAG,
    INTEGER,
    TEXT,
    Codec,
    MalformedError,
    array,
    optional,
    record,
)
from simgap_ros.store.document import VERSION
from simgap_ros.twin.twin import Nuisance

_UNREADABLE = (MalformedError, InputError, ValueError, KeyError, EOFError, zlib.error, BadZipFile)
_FASTEST = 1  # zlib's level: half of a regressor is zeros, and the rest does not compress


def encode_request(request: Request) -> bytes:
    arm = request.twin.arm
    return _pack("request", model=schema.ARM.encode(arm), **_request(arm).encode(request))


def decode_request(data: bytes) -> Request:
    with _unpacked(data, "request") as tree:
        request: Request = _request(schema.ARM.take(tree, "model")).decode(tree)
    return request


def encode_answer(answer: Answer) -> bytes:
    """The model stays behind: whoever asked has it."""
    if answer.calibration is None:
        return _pack("answer", number=answer.number, calibration=None, failure=answer.failure)
    arm = answer.calibration.twin.arm
    try:
        return _pack("answer", fingerprint=arm.fingerprint, **_answer(arm).encode(answer))
    except MalformedError as error:
        return encode_answer(Answer(answer.number, None, f"The fit is unusable: {error}."))


def decode_answer(data: bytes, arm: Arm) -> Answer:
    with _unpacked(data, "answer") as tree:
        if tree.get("fingerprint", arm.fingerprint) != arm.fingerprint:
            raise StateError(
                "The calibrator's answer is for another model.",
                "Give each arm's nodes a namespace of their own.",
            )
        answer: Answer = _answer(arm).decode(tree)
    return answer


def _request(arm: Arm) -> Codec:
    size, per_row, per_joint = arm.layout.size, array(None), array(None, arm.joints)
    rows = record(
        Rows,
        time=per_row,
        ready=per_row,
        segment=array(None, dtype=int),
        regressor=array(None, arm.joints, size),
        torque=per_joint,
        position=per_joint,
        velocity=per_joint,
        acceleration=per_joint,
        stillness=per_joint,
        torque_rate=per_joint,
    )
    return record(
        Request,
        number=INTEGER,
        twin=schema.twin(arm),
        rows=rows,
        before=optional(rows),
        tool_only=FLAG,
        nuisance=record(Nuisance, mean=array(size), covariance=array(size, size)),
        settings=schema.SETTINGS,
    )


def _answer(arm: Arm) -> Codec:
    return record(
        Answer, number=INTEGER, calibration=optional(schema.calibration(arm)), failure=TEXT
    )


def _pack(kind: str, **tree: Any) -> bytes:
    arrays: list[Any] = []

    def set_aside(value: Any) -> dict[str, str]:
        arrays.append(value)
        return {"$array": f"arr_{len(arrays) - 1}"}

    text = json.dumps({"format": f"simgap/{kind}", "version": VERSION, **tree}, default=set_aside)
    archive = io.BytesIO()
    np.savez(archive, *arrays, tree=np.frombuffer(text.encode(), np.uint8))
    return zlib.compress(archive.getvalue(), _FASTEST)


@contextmanager
def _unpacked(data: bytes, kind: str) -> Iterator[Any]:
    try:
        with np.load(io.BytesIO(zlib.decompress(data)), allow_pickle=False) as archive:
            tree = json.loads(
                archive["tree"].tobytes(),
                object_hook=lambda item: archive[item["$array"]] if "$array" in item else item,
            )
        if TEXT.take(tree, "format") != f"simgap/{kind}" or INTEGER.take(tree, "version") > VERSION:
            raise MalformedError(f"it is {tree['format']}, version {tree.get('version')}")
        yield tree
    except _UNREADABLE as error:
        raise StateError(
            f"A calibration {kind} cannot be read ({error}).",
            "Run the same release of simgap_ros for the monitor and the calibrator.",
        ) from error
