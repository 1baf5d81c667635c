"""Marks for tests that only some systems can run."""

import ctypes
import sys

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")

needs_modes = pytest.mark.skipif(WINDOWS, reason="Windows has no POSIX permission bits")
needs_signals = pytest.mark.skipif(WINDOWS, reason="Windows cannot send a process POSIX signals")
needs_links = pytest.mark.skipif(WINDOWS, reason="Windows lets few users make symbolic links, and Wine makes none")


def on_real_windows(why_not_wine):
    return pytest.mark.skipif(WINE or not WINDOWS, reason=why_not_wine if WINE else "it is about Windows")


def not_on_windows(why):
    return pytest.mark.skipif(WINDOWS, reason=why)
