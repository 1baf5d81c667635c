"""Times whole, warm cohortveil processes beside the baseline and the peers, and prints Markdown tables.

./run benchmarks/run.py [SUITE ...] [--repeats N] [--rscript PATH] [--aim]
"""

import argparse
import tempfile
from pathlib import Path

from clustering import casc, continuous, diabetes, methods, swarm
from comparing import comparison
from facts import context, facts
from first_run import first_run
from harness import DIABETES, Bench
from inference import maxent
from leaks import attacks
from patients import patients
from private import laplace, synthesis
from scale import growth, scale, spark
from truthful import lattice, mondrian
from workbench import workbench

_ALL = (diabetes, continuous, casc, methods, swarm, lattice, mondrian, laplace, synthesis, attacks, maxent)
SUITES = {
    suite.__name__: suite for suite in (*_ALL, comparison, facts, context, patients, workbench, scale, growth, spark)
}
SUITES["first-run"] = first_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; by default all")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--rscript", help="an Rscript that has sdcMicro; without it, sdcMicro is left out")
    parser.add_argument("--aim", action="store_true", help="also run AIM, which takes about twenty minutes")
    arguments = parser.parse_args()
    if not set(arguments.suites) <= set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    if not DIABETES.exists():
        parser.error("the public data is absent: run benchmarks/fetch.py first")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.repeats, arguments.rscript, arguments.aim)
        Bench(Path(scratch), 1).warm_up()
        for name in arguments.suites or SUITES:
            SUITES[name](bench)


if __name__ == "__main__":
    main()
