"""Measuring cases: choosing them, starting the workers of each side, and scheduling their samples."""
