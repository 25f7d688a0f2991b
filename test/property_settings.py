"""Hypothesis draws the same examples in every run, and never fails on a slow computer."""

from hypothesis import HealthCheck, settings

SEEDED = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
