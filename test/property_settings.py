"""Hypothesis draws the same examples in every run, and never fails on a slow computer."""

from hypothesis import HealthCheck, Phase, settings

SEEDED = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
# For examples that take seconds each, where shrinking a failure would take minutes.
UNSHRUNK = settings(SEEDED, phases=[Phase.generate])
