"""The package as a user gets it: outside the checkout, in an environment of its own."""

import shutil
import subprocess
import sys

import pytest

from helpers.support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on the PATH")]


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_once_installed(source, tmp_path):
    if source == "wheel":
        call("uv", "build", "--wheel", "--out-dir", tmp_path / "dist", cwd=ROOT)
        (package,) = (tmp_path / "dist").glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    call("uv", "venv", "--python", sys.executable, "env", cwd=tmp_path)
    call("uv", "pip", "install", "--python", "env", package, cwd=tmp_path)

    assert "The rule holds" in call(tmp_path / "env/bin/cohortveil", "demo", "--out", "out", cwd=tmp_path)
    assert (tmp_path / "out/evidence/report.html").exists()
