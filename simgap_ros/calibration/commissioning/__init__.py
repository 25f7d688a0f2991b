"""Learn one arm's baseline."""
