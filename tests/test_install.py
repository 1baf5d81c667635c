"""The package as a user gets it: outside the checkout, in an environment of its own."""

import shlex
import shutil
import subprocess
import sys

import pytest

from helpers.manual import blocks, follow
from helpers.support import ROOT
from helpers.systems import WINDOWS

TUTORIAL = "guide/tutorial.md"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on the PATH")]


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_tutorial_works_in_an_empty_folder(source, tmp_path, monkeypatch):
    if source == "wheel":
        call("uv", "build", "--wheel", "--out-dir", tmp_path / "dist", cwd=ROOT)
        (package,) = (wheel.as_uri() for wheel in (tmp_path / "dist").glob("*.whl"))
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    # The tutorial's own requirement, installed by uv, which is much quicker than pip.
    requirement = shlex.split(blocks(TUTORIAL)[0][1].splitlines()[-1])[-1].replace("SOURCE", package)
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    call("uv", "venv", "--python", sys.executable, "env", cwd=folder)
    call("uv", "pip", "install", "--python", "env", requirement, cwd=folder)
    command = shutil.which("cohortveil", path=folder / "env" / ("Scripts" if WINDOWS else "bin"))
    follow(TUTORIAL, lambda *arguments: call(command, *arguments, cwd=folder))
    assert (folder / "release/evidence/sign-off.json").exists()
