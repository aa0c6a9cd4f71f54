"""Tests that use the `benchmark` fixture of pytest-benchmark or pytest-codspeed."""
