"""Estimate always: the Kalman twin, and the wear and the wrench that are read from it."""
