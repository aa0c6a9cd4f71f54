"""Comparing two commits that are alive at once and take turns. Nothing here knows asv."""
