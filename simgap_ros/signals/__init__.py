"""From raw joint states to filtered regression rows."""
