"""The clustering methods beside the baseline and sdcMicro."""

import time
from typing import Any

from harness import DIABETES_CATEGORIES, DIABETES_NUMBERS, Bench, beside, heading, line

import cohortveil
from cohortveil.methods.base import Randomness
from cohortveil.methods.mo_obam import MoObamOptions, mo_obam

from reference import load_spec, locate

EFFORTS = ("fast", "balanced", "best")
CONTINUOUS_NUMBERS = [f"x{at}" for at in range(8)]
CONTINUOUS = {"roles": {"quasi": CONTINUOUS_NUMBERS, "keep": ["row"]}, "method": {"values": "mean"}}


def against_baseline(bench: Bench, name: str, spec: dict[str, Any], ks: list[int], *columns: list[str]) -> None:
    data = bench.workload(name)
    heading(f"The {name} workload", "Run", "k", "Loss", "Seconds", "Time over the baseline's at k = 5", "Peak MB")
    baselines = {k: bench.baseline(data, k, *columns) for k in ks}
    for k in ks:
        beside("baseline", k, baselines[k], baselines[5])
        for effort in EFFORTS:
            beside(f"`{effort}`", k, bench.ours(data, spec, {"k": k}, effort=effort), baselines[5])
        if k == 5:
            beside("`balanced`, with the report", k, bench.ours(data, spec, {"k": k}, report=True), baselines[5])
        beside("sdcMicro", k, bench.sdcmicro(data, k, *columns), baselines[5])


def diabetes(bench: Bench) -> None:
    spec = load_spec("diabetes-benchmark.toml")
    against_baseline(bench, "diabetes", spec, [5, 10], DIABETES_NUMBERS, DIABETES_CATEGORIES)


def continuous(bench: Bench) -> None:
    against_baseline(bench, "continuous", CONTINUOUS, [5], CONTINUOUS_NUMBERS, [])


def casc(bench: Bench) -> None:
    heading("The CASC files", "File", "k", "sdcMicro", "`mdav`", "`balanced`", "`best`", "Seconds at `best`")
    for name, left_out in {"census": [], "tarragona": [], "eia": ["UTILNAME", "STATE", "YEAR", "MONTH"]}.items():
        data = locate(f"casc/{name}.csv")
        numbers = [column for column in data.read_text().partition("\n")[0].split(",") if column not in left_out]
        spec = {"roles": {"quasi": numbers, "identifier": left_out}, "method": {"values": "mean"}}
        for k in (3, 5, 10):
            methods = ({"name": "mdav"}, {"effort": "balanced"}, {"effort": "best"})
            runs = [bench.ours(data, spec, {"k": k}, **method) for method in methods]
            losses = [
                f"{each.result['loss']:.3%}" if each else "" for each in (bench.sdcmicro(data, k, numbers, []), *runs)
            ]
            line(name, k, *losses, f"{runs[-1].seconds:.0f}")


def methods(bench: Bench) -> None:
    heading("Wei's three methods and ours", "Table", "Method", "Loss", "Homogeneous rows", "Seconds")
    tables = {
        "adult, k = 5, l = 2": ("adult/adult_complete.csv.gz", "adult-clustering.toml"),
        "diabetes, k = 11, l = 2": ("diabetes130/diabetic_data.csv.gz", "diabetes.toml"),
    }
    for label, (data, spec) in tables.items():
        for name in ("cluster", "mdav", "zheng", "mo-obam"):
            found = bench.ours(locate(data), load_spec(spec), {}, name=name)
            line(
                label,
                f"`{name}`",
                f"{found.result['loss']:.3%}",
                found.result["after"]["homogeneous"],
                f"{found.seconds:.1f}",
            )


def swarm(bench: Bench) -> None:
    """MO-OBAM's two solvers with the paper's settings: unscaled numbers, and 100 particles for 100 steps."""
    columns = ("Clusters", "λ", "The swarm's objective", "Descent's", "The swarm's seconds", "Descent's", "Ratio")
    heading("MO-OBAM on adult_complete, the method alone", *columns)
    spec = load_spec("adult-clustering.toml") | {"privacy": {"k": 5}}
    table = cohortveil.read(locate("adult/adult_complete.csv.gz"), spec)
    for clusters, weight in ((4, 1.0), (100, 0.0001), (100, 0.01), (100, 1.0), (1000, 0.01)):
        objectives, times = [], []
        for solver in ("swarm", "descent"):
            settings = {"solver": solver, "scale": False, "clusters": clusters, "lambda": weight}
            mo_obam(
                table, MoObamOptions.model_validate(settings | {"clusters": 2}), Randomness.of(None)
            )  # Loads kernels.
            start = time.perf_counter()
            objectives.append(
                mo_obam(table, MoObamOptions.model_validate(settings), Randomness.of(None)).figures["objective"]
            )
            times.append(time.perf_counter() - start)
        line(
            clusters,
            weight,
            *(f"{each:.4f}" for each in objectives),
            *(f"{each:.2f}" for each in times),
            f"{times[1] / times[0]:.2f}",
        )
