import os
import subprocess
import sys

import numpy as np
import pytest

from cohortveil.groups.neighbours import nearest
from cohortveil.groups.points import Points

PROGRAM = """
import sys, numpy as np
from cohortveil.groups.exact import best_runs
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


@pytest.mark.parametrize(("count", "numbers", "wanted"), [(3, 1, 8), (65, 0, 8), (500, 5, 8), (301, 9, 64)])
def test_neighbours_are_the_nearest(count, numbers, wanted):
    rng = np.random.default_rng(count)
    values, codes = rng.normal(size=(count, numbers)), rng.integers(0, 4, (count, 2), dtype=np.int32)
    prices = np.array([0.5, 3.0])
    distances = ((values[:, None] - values) ** 2).sum(axis=2) + (codes[:, None] != codes) @ prices

    found, _ = nearest(Points(values, np.zeros(numbers), codes, prices), wanted)

    assert np.take_along_axis(distances, found, 1) == pytest.approx(np.sort(distances)[:, :wanted], rel=1e-3)
