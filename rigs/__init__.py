"""Experiments that both the tests and the benchmarks run. They are not installed."""
