"""The lattice beside anjana, and Mondrian beside anonypyx."""

import json
import sys

from harness import HERE, Bench, heading, line
from processes import median, run

from reference import adult_lattice, load_spec, locate

CASES = {
    "k = 5": {"k": 5, "max_suppression": 0.0},
    "k = 10": {"k": 10, "max_suppression": 0.0},
    "k = 5, 5% suppression": {"k": 5},
    "k = 10, 5% suppression": {"k": 10},
    "k = 5, l = 3, 5% suppression": {"k": 5, "l": 3},
    "k = 5, t = 0.2, 5% suppression": {"k": 5, "t": 0.2},
}


def lattice(bench: Bench) -> None:
    data, spec = locate("adult/adult.csv.gz"), adult_lattice()
    times = ("Process, seconds", "anjana's", "Ratio", "Search, seconds", "anjana's", "Ratio")
    heading("The lattice on adult", "Rule", "Score", *times)
    for label, privacy in CASES.items():
        whole = json.dumps(spec | {"privacy": spec["privacy"] | privacy})
        peer = [bench.peer("anjana==1.2.3"), HERE / "peer_anjana.py", data, whole]
        theirs, ours = median([run(*peer) for _ in range(min(bench.repeats, 3))]), bench.ours(data, spec, privacy)
        search, their_search = (
            run(sys.executable, HERE / "method_alone.py", data, whole).result["seconds"],
            theirs.result["seconds"],
        )
        line(
            label,
            f"{ours.result['method_figures']['score']:.6f}",
            *(f"{figure:.2f}" for figure in (ours.seconds, theirs.seconds, ours.seconds / theirs.seconds)),
            *(f"{figure:.3f}" for figure in (search, their_search, search / their_search)),
        )


def mondrian(bench: Bench) -> None:
    data, spec = bench.workload("diabetes"), load_spec("diabetes-benchmark.toml")
    ours = bench.ours(data, spec | {"method": {}}, {"k": 5}, name="mondrian")
    theirs = run(bench.peer("anonypyx==0.2.11"), HERE / "peer_anonypyx.py", data, "5", *spec["roles"]["quasi"]).result[
        "seconds"
    ]
    heading(
        "Mondrian on the diabetes workload",
        "k",
        "Loss",
        "Process, seconds",
        "anonypyx's partition step",
        "Times faster",
    )
    line(5, f"{ours.result['loss']:.3%}", f"{ours.seconds:.2f}", f"{theirs:.1f}", f"{theirs / ours.seconds:.0f}")
