"""Turning calls into samples."""
