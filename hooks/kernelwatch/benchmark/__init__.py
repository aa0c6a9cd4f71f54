"""The base class of timing classes, and what it holds."""
