"""The project that a command runs in, and its settings."""
