"""Cut the stream into segments, and explain each by one score."""
