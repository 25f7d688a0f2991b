"""Standing warnings, logged when they arise and not once a second."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from typing import Any

_FORGOTTEN_AFTER = 30.0  # wall seconds without a warning, after which it is news again


class Notices:
    def __init__(self, logger: Any) -> None:
        self._logger = logger
        self._seen: dict[str, float] = {}

    def show(self, warnings: Iterable[str]) -> None:
        now = time.monotonic()
        self._seen = {key: at for key, at in self._seen.items() if now - at < _FORGOTTEN_AFTER}
        for warning in warnings:
            key = re.sub(r"[\d.]+", "", warning)  # a count or a rate that moves makes no new one
            if key not in self._seen:
                self._logger.warning(warning)
            self._seen[key] = now
