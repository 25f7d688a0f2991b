"""What the flange carries: tool files, exports, and the driver's load."""
