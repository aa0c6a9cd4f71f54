"""Case sources."""
