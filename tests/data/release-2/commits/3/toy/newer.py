"""The first anchor lacks this module."""
