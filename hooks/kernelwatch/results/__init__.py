"""Outcomes as files and tables."""
