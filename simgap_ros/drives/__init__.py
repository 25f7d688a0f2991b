"""Identify the drives and their controller, so that a twin follows targets as the arm does."""
