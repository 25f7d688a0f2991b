"""Is the twin good enough? The gap measured, explained and bounded."""
