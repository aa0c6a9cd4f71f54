"""Small, complete applications."""
