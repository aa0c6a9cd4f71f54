"""Kernels of weather and climate models."""
