import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import cohortveil
from cohortveil.grouping.neighbours import nearest
from cohortveil.grouping.points import Points
from cohortveil.runtime import jit
from cohortveil.runtime.jit import by_reference, helper, kernel
from cohortveil.runtime.progress import listening
from cohortveil.runtime.threads import THREADS, parallel_map

FIRST_RUN = "Compiling for this computer (first run only)"
# A kernel, its helper, their values and their named tuple, each in a file of its own. It prints 2 * 10 + 300 + 4000.
SOURCES = {
    "values.py": "SCALE = 10\nSHIFT = 300\nUNREAD = 1\n",
    "shapes.py": "from collections import namedtuple\nPair = namedtuple('Pair', 'one other')\n",
    "helpers.py": f"""
import values
from values import SCALE
from {jit.__name__} import helper
@helper
def scaled(pair, at): return pair.one[at] * SCALE + values.SHIFT + 4000
""",
    "kernels.py": f"""
import helpers
from {jit.__name__} import by_reference, kernel
@kernel
def read(pair, at): return helpers.scaled(by_reference(pair), at)
""",
}
PROGRAM = f"""
import numpy as np
from {listening.__module__} import listening
from kernels import read
from shapes import Pair
stages = set()
# Before the call.
with listening(lambda stage, *_: stages.add(stage)):
    print(read(Pair(one=np.array([1, 2]), other=np.array([7, 8])), 1), *stages)
"""
COLD, WARM = f"4320 {FIRST_RUN}", "4320"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "source").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "source" / name).write_text(source)
    return tmp_path


def start(project, program=PROGRAM, **settings):
    usual = {"COHORTVEIL_CACHE": project / "cache", "PYTHONPATH": project / "source"}
    environment = os.environ | {name: str(value) for name, value in (usual | settings).items()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([sys.executable, "-B", "-c", program], cwd=project, env=environment, text=True, **pipes)


def run(project, program=PROGRAM, **settings):
    return start(project, program, **settings).communicate()[0].strip()


def edit(project, name, old, new):
    path = project / "source" / name
    path.write_text(path.read_text("utf-8").replace(old, new))


@pytest.mark.slow
def test_a_kernel_compiles_again_only_after_an_edit_to_something_that_it_uses(project):
    assert run(project) == COLD
    edit(project, "values.py", "UNREAD = 1", "UNREAD = 2")
    edit(project, "kernels.py", "@kernel", "# A remark.\n@kernel")
    assert run(project) == WARM
    for name, old, new, expected in [
        ("helpers.py", "4000", "5000", 5320),
        ("values.py", "SCALE = 10", "SCALE = 20", 5340),
        ("values.py", "SHIFT = 300", "SHIFT = 400", 5440),
        ("shapes.py", "one other", "other one", 5440),
    ]:
        edit(project, name, old, new)
        assert run(project) == f"{expected} {FIRST_RUN}"


@pytest.mark.slow
def test_an_edit_while_a_program_runs_does_not_get_the_old_machine_code(project):
    editing = "open('source/values.py', 'a').write('SCALE = 20')"
    assert run(project, PROGRAM.replace("# Before the call.", editing)) == COLD
    assert run(project) == f"4340 {FIRST_RUN}"


@pytest.mark.slow
def test_a_zipped_package_is_cached_and_its_edits_are_noticed(project):
    package = Path(cohortveil.__file__).parent
    shutil.copytree(package, project / "source" / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    program = f"import {jit.__name__} as jit; assert '.zip' in jit.__file__\n{PROGRAM}"

    def zipped():
        return run(project, program, PYTHONPATH=shutil.make_archive(project / "all", "zip", project / "source"))

    assert [zipped(), zipped()] == [COLD, WARM]
    edit(project, "helpers.py", "4000", "5000")
    assert zipped() == f"5320 {FIRST_RUN}"


def test_with_no_writable_cache_a_kernel_runs_and_nothing_is_kept(project):
    (project / "file").touch()
    before = sorted(project.rglob("*"))
    assert run(project, COHORTVEIL_CACHE=project / "file" / "cache").startswith(
        "4320 Compiling for this computer (each run"
    )
    assert sorted(project.rglob("*")) == before


@pytest.mark.slow
def test_a_damaged_cache_is_replaced(project):
    assert run(project) == COLD
    (index,), (code,) = project.rglob("*.nbi"), project.rglob("*.nbc")
    index.write_bytes(index.read_bytes()[:-40])
    assert run(project) == COLD
    code.write_bytes(code.read_bytes().replace((4300).to_bytes(4, "little"), bytes(4)) + b" ")  # It still loads.
    assert [run(project), run(project)] == [COLD, WARM]


@pytest.mark.slow
def test_processes_may_fill_one_cache_at_once(project):
    running = [start(project) for _ in range(2)]
    assert [process.communicate()[0].split()[0] for process in running] == [WARM, WARM]
    assert run(project) == WARM


def test_a_folder_chosen_for_numba_is_left_to_the_rest_of_the_program(project):
    program = f"{PROGRAM}\nimport numba; print(numba.config.CACHE_DIR)"
    assert run(project, program, NUMBA_CACHE_DIR="theirs").splitlines() == [COLD, "theirs"]
    assert not (project / "theirs").exists()


@pytest.mark.slow
def test_an_index_out_of_bounds_in_a_helper_is_caught_on_request(project):
    assert run(project, NUMBA_BOUNDSCHECK="0") == COLD
    assert "IndexError" in run(project, PROGRAM.replace(", 1), *stages", ", 2), *stages"), NUMBA_BOUNDSCHECK="1")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap")
def test_with_too_little_room_to_start_numba_a_kernel_fails_at_once(project):
    cap = (
        "import numba, psutil, resource; "
        "resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**26,) * 2)"
    )
    assert run(project, PROGRAM.replace("# Before the call.", cap)).endswith("MemoryError")


class Inner(NamedTuple):
    cube: np.ndarray
    scale: float


class Outer(NamedTuple):
    empty: np.ndarray
    first: Inner
    second: Inner
    last: int


@helper
def _scaled(inner, at):
    return inner.scale * inner.cube[at][-1, 1] + inner.cube.size


@kernel
def _read_fields(before, outer, out):
    outer = by_reference(outer)
    out[0], out[1], out[2] = _scaled(outer.first, 0), _scaled(outer.second, 1), len(outer.empty)
    return before * outer.last


def test_threads_may_compile_a_kernel_at_once_and_it_reads_fields_as_python_does(tmp_path, monkeypatch):
    monkeypatch.setenv("COHORTVEIL_CACHE", str(tmp_path))
    monkeypatch.setenv(THREADS, "4")
    cube = np.arange(24, dtype=np.float32).reshape(2, 3, 4)

    def agrees(kind):
        outer = Outer(np.zeros((0, 2)), Inner(cube, 0.5), Inner(-cube.reshape(3, 4, 2).astype(kind), 4.0), -(2**40))
        found, expected = np.zeros(3), np.zeros(3)
        same = _read_fields(3, outer, found) == _read_fields.__wrapped__(3, outer, expected)
        return same and found.tolist() == expected.tolist()

    assert all(parallel_map(agrees, [np.float32, np.int16] * 2))
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(("count", "numbers", "wanted"), [(3, 1, 8), (65, 0, 8), (500, 5, 8), (301, 9, 64)])
def test_neighbours_are_the_nearest(count, numbers, wanted):
    rng = np.random.default_rng(count)
    values, codes = rng.normal(size=(count, numbers)), rng.integers(0, 4, (count, 2), dtype=np.int32)
    prices = np.array([0.5, 3.0])
    distances = ((values[:, None] - values) ** 2).sum(axis=2) + (codes[:, None] != codes) @ prices

    found, _ = nearest(Points(values, np.zeros(numbers), codes, prices), wanted)

    assert np.take_along_axis(distances, found, 1) == pytest.approx(np.sort(distances)[:, :wanted], rel=1e-3)
