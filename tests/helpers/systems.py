"""What only some systems can show."""

import ctypes
import sys

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")


def on_real_windows(why_not_wine):
    return pytest.mark.skipif(WINE or not WINDOWS, reason=why_not_wine if WINE else "it is about Windows")


def not_on_windows(why):
    return pytest.mark.skipif(WINDOWS, reason=why)


def is_private(path):
    """Windows has no modes. There, tests/runtime/test_system.py looks at the access lists."""
    return path.exists() and (WINDOWS or not path.stat().st_mode & 0o077)


def link(path, target):
    if WINDOWS:
        pytest.skip("Windows lets few users make symbolic links, and Wine makes none")
    path.symlink_to(target)
