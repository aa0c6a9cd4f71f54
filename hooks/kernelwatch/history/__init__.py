"""Stored results: reading them, joining them, and keeping them on a branch."""
