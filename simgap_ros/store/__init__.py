"""Baselines, calibrations, tools and history on disk, and the session that keeps them."""
