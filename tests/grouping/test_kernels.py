import gc
import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from cohortveil.grouping.jit import helper, kernel
from cohortveil.grouping.neighbours import nearest
from cohortveil.grouping.points import Points

PROGRAM = """
import sys, numpy as np
from cohortveil.grouping.exact import best_runs
print(best_runs(np.array([1.0, 50, 2, 51]), 0.0, 2).labels.tolist(), "numba" in sys.modules)
"""


def test_a_kernel_compiles_once_and_a_damaged_cache_is_not_trusted(tmp_path):
    def run():
        environment = os.environ | {"COHORTVEIL_CACHE": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True).stdout

    assert [run(), run()] == ["[1, 0, 1, 0] True\n", "[1, 0, 1, 0] False\n"]
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(cached.read_bytes()[:-40])
    assert run() == "[1, 0, 1, 0] True\n"


def test_processes_may_fill_one_cache_at_once(tmp_path):
    environment = os.environ | {"COHORTVEIL_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM]
    running = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(2)]

    assert all(process.communicate()[0].startswith("[1, 0, 1, 0]") for process in running)
    assert [path.suffix for path in tmp_path.iterdir()] == [".kernel"]
    assert subprocess.check_output(command, env=environment, text=True) == "[1, 0, 1, 0] False\n"


class Inner(NamedTuple):
    cube: np.ndarray
    scale: float


class Outer(NamedTuple):
    empty: np.ndarray
    first: Inner
    pair: tuple[int, np.ndarray]
    second: Inner
    last: int


@helper
def _scaled(inner, at):
    return inner.scale * inner.cube[at][-1, 1] + inner.cube.size


@kernel
def _read_fields(before, outer, out):
    out[0], out[1] = _scaled(outer.first, 0), _scaled(outer.second, 1)
    out[2] = outer.pair[0] + outer.pair[1][-1] + len(outer.empty)
    return before * outer.last


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COHORTVEIL_CACHE", str(tmp_path))


@pytest.mark.parametrize("second", [np.float32, np.int16])
def test_a_kernel_reads_nested_fields_as_python_does(empty_cache, second):
    cube = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    inners = Inner(cube, 0.5), Inner(-cube.reshape(3, 4, 2).astype(second), 4.0)
    outer = Outer(np.zeros((0, 2)), inners[0], (100, np.array([1, 2], np.uint8)), inners[1], -(2**40))
    found, expected = np.zeros(3), np.zeros(3)

    assert _read_fields(3, outer, found) == _read_fields.__wrapped__(3, outer, expected)
    assert found.tolist() == expected.tolist()


@kernel
def _allocating(count):
    return len(np.zeros(count))


@pytest.mark.parametrize("collecting", [False, True])
def test_a_kernel_may_not_allocate_and_the_collector_is_left_as_found(empty_cache, collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(Exception, match="zeros"):
            _allocating(3)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


def test_an_index_out_of_bounds_in_a_helper_is_caught_on_request(tmp_path):
    (tmp_path / "beyond.py").write_text(
        "import numpy as np\n"
        "from cohortveil.grouping.jit import helper, kernel\n"
        "item = helper(lambda values, at: values[at])\n"
        "@kernel\n"
        "def read(values, at): return item(values, at)\n"
        "print(read(np.arange(3), 2)); read(np.arange(3), 3)\n"
    )
    environment = os.environ | {"COHORTVEIL_CACHE": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run([sys.executable, tmp_path / "beyond.py"], env=environment, capture_output=True, text=True)

    assert done.stdout == "2\n"
    assert "the kernel read failed" in done.stderr


@pytest.mark.parametrize(("count", "numbers", "wanted"), [(3, 1, 8), (65, 0, 8), (500, 5, 8), (301, 9, 64)])
def test_neighbours_are_the_nearest(count, numbers, wanted):
    rng = np.random.default_rng(count)
    values, codes = rng.normal(size=(count, numbers)), rng.integers(0, 4, (count, 2), dtype=np.int32)
    prices = np.array([0.5, 3.0])
    distances = ((values[:, None] - values) ** 2).sum(axis=2) + (codes[:, None] != codes) @ prices

    found, _ = nearest(Points(values, np.zeros(numbers), codes, prices), wanted)

    assert np.take_along_axis(distances, found, 1) == pytest.approx(np.sort(distances)[:, :wanted], rel=1e-3)
