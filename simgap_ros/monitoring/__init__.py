"""Decide what to tell and what to adopt."""
