"""Keep the list of what has changed: cut the stream at detections, and explain each segment."""
