"""Rules are given their clock, so that tests can set it."""

from collections.abc import Callable

Clock = Callable[[], int]
"""Milliseconds since the Unix epoch."""
