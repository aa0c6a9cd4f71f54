"""Running cases in long-lived worker processes. `asv run` and every command share it."""
