"""Fake devices, toy projects and other helpers that several folders of tests share."""
