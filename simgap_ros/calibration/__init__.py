"""Commissioning, SAPC, edits and leakage."""
