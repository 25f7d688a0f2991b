"""The `simgap` command."""
