"""What differs between systems. Files are really held open only on Windows; elsewhere its errors are imitated."""

import os
import threading
from pathlib import Path

import pytest

import cohortveil
from cohortveil import BadInput
from cohortveil.runtime import system

from helpers.runs import DATA, spec
from helpers.systems import WINDOWS, on_real_windows

only_windows = pytest.mark.skipif(not WINDOWS, reason="only Windows bars renaming and removing an open file")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(system, "_PATIENCE", (0.01,) * 3)


def held_error(*_, **__):
    error = PermissionError(13, "The file is in use")
    error.winerror = 32
    raise error


def test_a_rename_is_tried_again_only_while_a_file_is_held(tmp_path, monkeypatch, impatient):
    (source := tmp_path / "a").write_text("x", "utf-8")
    tries = [held_error, held_error, Path.replace]
    monkeypatch.setattr(Path, "replace", lambda *paths: tries.pop(0)(*paths))
    system.move(source, tmp_path / "b")
    assert (tmp_path / "b").read_text("utf-8") == "x"
    tries += [os.replace, held_error]
    with pytest.raises(FileNotFoundError):
        system.move(source, tmp_path / "c")
    assert tries == [held_error]


def test_rows_that_cannot_be_removed_are_never_passed_over(tmp_path, monkeypatch, impatient, caplog):
    cohortveil.release(DATA, spec("first"), tmp_path / "out", report=False)
    monkeypatch.setattr(system.shutil, "rmtree", lambda _, ignore_errors=False: ignore_errors or held_error())
    made = cohortveil.release(DATA, spec("second"), tmp_path / "out", force=True, report=False)
    (left,) = tmp_path.glob(".out.unfinished-*")
    assert f"{left} may hold patients' rows" in made.summary.notes[-1] and made.summary.notes[-1] in caplog.text


def test_a_read_only_file_is_removed(tmp_path):
    (folder := tmp_path / "rows").mkdir()
    (folder / "a.csv").write_text("x", "utf-8")
    (folder / "a.csv").chmod(0o400)
    assert system.remove_folder(folder) is None and not folder.exists()


@only_windows
def test_a_release_waits_for_a_scanner_and_names_a_program_that_stays(tmp_path, monkeypatch):
    (file := tmp_path / "a.csv").write_text("old", "utf-8")
    (tmp_path / "new").write_text("new", "utf-8")
    threading.Timer(0.3, file.open().close).start()
    system.move(tmp_path / "new", file)
    assert file.read_text("utf-8") == "new"
    monkeypatch.setattr(system, "_PATIENCE", ())
    (tmp_path / "in.csv").write_text(DATA.write_csv(), "utf-8")
    with file.open(), pytest.raises(BadInput, match="If Excel or another program has it open"):
        cohortveil.init(tmp_path / "in.csv", out=file, force=True)


@on_real_windows("Wine keeps no NTFS permissions")
def test_only_private_stays_closed_once_the_release_is_published(tmp_path):
    import win32security as security

    def access(path):
        found = security.GetNamedSecurityInfo(str(path), security.SE_FILE_OBJECT, security.DACL_SECURITY_INFORMATION)
        acl = found.GetSecurityDescriptorDacl()
        return {security.ConvertSidToStringSid(acl.GetAce(at)[2]) for at in range(acl.GetAceCount())}

    everyone = "S-1-1-0"
    assert os.system(f'icacls "{tmp_path}" /grant *{everyone}:(OI)(CI)R') == 0
    cohortveil.release(DATA, spec("x"), tmp_path / "out")
    assert everyone in access(tmp_path / "out/evidence/report.html") & access(tmp_path / "out/share/data.csv")
    assert everyone not in access(tmp_path / "out/private") | access(tmp_path / "out/private/rows.csv")


@pytest.mark.parametrize(
    ("name", "content", "harmless"),
    [
        ("._data.csv", b"\0\5\x16\7" + bytes(4092), True),
        ("~$data.xlsx", bytes(165), True),
        (".~lock.data.csv#", b",host,01.01.2026", True),
        ("._data.csv", DATA.write_csv().encode(), False),
        ("~$data.csv", DATA.write_csv().encode() * 10, False),
    ],
    ids=["Finder", "Excel", "LibreOffice", "a table named as Finder's", "a table named as Excel's"],
)
def test_a_desktops_own_files_do_not_spoil_a_release(tmp_path, name, content, harmless):
    cohortveil.release(DATA, spec("x"), tmp_path / "out", report=False)
    (tmp_path / "out/share" / name).write_bytes(content)
    assert cohortveil.verify(tmp_path / "out").holds == harmless


@pytest.mark.parametrize(
    ("written", "works"),
    [
        (r"'lists\tiers.csv'", True),
        (r'"lists\\tiers.csv"', True),
        (r'"lists\tiers.csv"', False),
        (r'"lists\ages.csv"', False),
    ],
)
def test_a_path_with_backslashes_works_or_names_them(release, tmp_path, written, works):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/tiers.csv").write_text("30;*\n50;*\n70;*\n", "utf-8")
    done = release(
        DATA.select("age").write_csv(), f'roles.quasi = ["age"]\nprivacy.k = 2\ncolumns.age.hierarchy = {written}'
    )
    assert (done.status, "forward slashes" in done.err) == ((0, False) if works else (2, True))
