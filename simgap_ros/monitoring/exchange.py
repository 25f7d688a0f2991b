"""The stateless calibrator's side of the loop: a numbered request in, an answer out."""

from __future__ import annotations

from dataclasses import dataclass

from simgap_ros.errors import FitError
from simgap_ros.settings import Settings
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Nuisance, Twin


@dataclass(frozen=True, eq=False)
class Request:
    number: int
    twin: Twin
    rows: Rows
    nuisance: Nuisance
    settings: Settings
    before: Rows | None = None  # from just before the change, which then stands out as a step


@dataclass(frozen=True, eq=False)
class Answer:
    number: int
    calibration: Calibration | None
    failure: str = ""


def solve(request: Request) -> Answer:
    from simgap_ros.calibration.sapc.calibrate import calibrate  # most runs never need the solver

    try:
        calibration = calibrate(
            request.twin, request.rows, request.settings, request.nuisance, request.before
        )
    except FitError as error:
        return Answer(request.number, None, str(error))
    return Answer(request.number, calibration)
