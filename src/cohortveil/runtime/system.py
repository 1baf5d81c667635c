"""What differs between Windows, macOS and Linux: who may open a file, files that are held open, and the console."""

import errno
import logging
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PATIENCE = (0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2)
"""Seconds to wait, one after another, for a virus scanner, an indexer or Excel to let go of a file."""
_HELD = {5, 32, 33, 145}
"""Windows' errors for that: access denied, two of sharing, and a folder whose deleted files are still open."""
_NO_ACL = {1, 50}
"""Its errors for a disk that keeps no permissions, such as a memory stick."""
_CLOSING_SECONDS = 4.5  # Windows ends the process after five.
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_APPLE_DOUBLE, _LARGEST_OWNER_FILE = b"\0\5\x16\7", 512


def make_private_folder(path: Path) -> None:
    """Only its owner can open it and all that is made in it. Raises `FileExistsError`."""
    path.mkdir(0o700)
    keep_private(path)


if sys.platform == "win32":

    def keep_private(path: Path) -> None:
        """Replaces what it inherited by access for this user, the system and the administrators alone."""
        import win32api
        import win32security as security

        token = security.OpenProcessToken(win32api.GetCurrentProcess(), security.TOKEN_QUERY)
        user = security.ConvertSidToStringSid(security.GetTokenInformation(token, security.TokenUser)[0])
        rules = "".join(f"(A;{'OICI' * path.is_dir()};FA;;;{who})" for who in (user, "SY", "BA"))
        descriptor = security.ConvertStringSecurityDescriptorToSecurityDescriptor(
            f"D:{rules}", security.SDDL_REVISION_1
        )
        _set_access(path, descriptor.GetSecurityDescriptorDacl(), inherits=False)

    def inherit_access(folder: Path) -> None:
        """A folder that is moved keeps the access of where it was made. This gives it that of where it is.

        What `keep_private` has closed within it stays closed.
        """
        import win32security as security

        _set_access(folder, security.ACL(), inherits=True)

    def copy_access(source: Path, target: Path) -> None:
        import win32security as security

        found = security.GetNamedSecurityInfo(str(source), security.SE_FILE_OBJECT, security.DACL_SECURITY_INFORMATION)
        protected = found.GetSecurityDescriptorControl()[0] & security.SE_DACL_PROTECTED
        _set_access(target, found.GetSecurityDescriptorDacl(), inherits=not protected)

    def _set_access(path: Path, acl: object, inherits: bool) -> None:
        import win32security as security

        how = (
            security.UNPROTECTED_DACL_SECURITY_INFORMATION if inherits else security.PROTECTED_DACL_SECURITY_INFORMATION
        )
        what = security.DACL_SECURITY_INFORMATION | how
        try:
            security.SetNamedSecurityInfo(str(path), security.SE_FILE_OBJECT, what, None, None, acl, None)
        except security.error as error:
            if error.winerror not in _NO_ACL:
                raise PermissionError(errno.EACCES, "its permissions cannot be set", str(path)) from None

    def when_console_closes(interrupt: Callable[[], object]) -> None:
        """Windows sends no signal then. It calls a handler on a new thread, and ends the process when that returns."""
        import win32api
        import win32con

        def handle(event: int) -> bool:
            if closing := event not in (win32con.CTRL_C_EVENT, win32con.CTRL_BREAK_EVENT):
                interrupt()
                time.sleep(_CLOSING_SECONDS)
            return closing

        win32api.SetConsoleCtrlHandler(handle, True)

    def leave_console() -> None:
        """Ctrl-C and Ctrl-Break there no longer reach this process."""
        import win32api

        win32api.SetConsoleCtrlHandler(lambda event: True, True)

    def sync_folder(path: Path) -> None:
        """Windows cannot open a folder to flush it."""

else:

    def keep_private(path: Path) -> None:
        """The mode that it was made with has seen to that."""

    def inherit_access(folder: Path) -> None:
        """A folder's mode does not depend on where it was made."""

    def copy_access(source: Path, target: Path) -> None:
        shutil.copymode(source, target)

    def when_console_closes(interrupt: Callable[[], object]) -> None:
        """SIGHUP says so."""

    def leave_console() -> None:
        os.setsid()

    def sync_folder(path: Path) -> None:
        """A new name must outlive a power cut too, where the file system can see to that."""
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
        finally:
            os.close(folder)


def is_held_open(error: OSError) -> bool:
    """Whether another program may be using the file, which on Windows bars renaming and removing it."""
    return getattr(error, "winerror", None) in _HELD


def _patiently(act: Callable[[], object]) -> None:
    for seconds in _PATIENCE:
        try:
            act()
            return
        except OSError as error:
            if not is_held_open(error):
                raise
        time.sleep(seconds)
    act()


def move(source: Path, target: Path) -> None:
    """In one step, in place of any file that is there. Raises `OSError`."""
    _patiently(lambda: source.replace(target))


def remove_folder(folder: Path) -> str | None:
    """For one that may hold patients' rows. If any of it stays, that is logged, and the warning is returned."""

    def remove() -> None:
        shutil.rmtree(folder, ignore_errors=True)  # All that can go, whatever else is held.
        if os.path.lexists(folder):
            for path in folder.rglob("*"):  # Windows does not remove a file that is read-only.
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(stat.S_IRWXU)
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)

    try:
        _patiently(remove)
    except OSError as error:
        return warn(
            f"{folder} may hold patients' rows, and could not be removed ({error.strerror}). "
            "Close any program that has its files open, and delete it yourself."
        )
    return None


def warn(warning: str) -> str:
    """Says it on the standard error stream, unless the program has set up logging, whatever else goes wrong."""
    logging.getLogger("cohortveil").warning(warning)
    return warning


def is_named_as_litter(name: str) -> bool:
    """Whether it is what Finder, Explorer, Office or LibreOffice call the files that they leave beside others."""
    return name in _LITTER or name.startswith(("._", "~$", ".~lock."))


def is_litter(file: Path) -> bool:
    """As `is_named_as_litter`, but a table that only has such a name is none."""
    if file.name in _LITTER:
        return True
    if not is_named_as_litter(file.name):
        return False
    with suppress(OSError):
        if not file.name.startswith("._"):
            return file.stat().st_size <= _LARGEST_OWNER_FILE
        with file.open("rb") as stream:
            return stream.read(len(_APPLE_DOUBLE)) == _APPLE_DOUBLE
    return False


def portable_path(name: str) -> Path:
    """A spec that was written on Windows finds its files on the other systems too."""
    return Path(name.replace("\\", "/"))


@contextmanager
def private_temporary_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="cohortveil-")).resolve()
    try:
        keep_private(folder)
        yield folder
    finally:
        remove_folder(folder)
