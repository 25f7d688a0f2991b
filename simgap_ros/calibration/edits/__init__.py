"""Edit a twin, and certify the edit."""
