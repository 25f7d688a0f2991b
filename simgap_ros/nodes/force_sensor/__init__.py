"""The force sensor node, and what the monitor tells it."""
