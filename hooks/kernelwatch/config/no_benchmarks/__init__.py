"""Stands for asv's benchmark folder in a project that has only tests or scripts."""
