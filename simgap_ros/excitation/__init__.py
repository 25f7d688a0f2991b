"""Design motions that measure what is still open."""
