"""How soon the workbench's figures follow a change of k, beside a release of the same file by the same spec."""

import sys
import time
import tomllib
from pathlib import Path
from statistics import median

from harness import DIABETES, Bench, heading, line

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.workbench import Served, serving, until


def workbench(bench: Bench) -> None:
    heading("The workbench", "Roles", "Seconds to the losses", "To all figures", "That over a release's time")
    with serving(bench.scratch / "workbench") as served:
        served.upload(DIABETES.name, DIABETES.read_bytes())
        served.post("start/open", files=[DIABETES.name])
        columns = until(lambda: served.state()["data"])["tables"][0]["columns"]
        for name in ("As proposed: whole patients, with facts", "With the facts kept as written"):
            served.run("preview")
            early, whole = map(median, zip(*(_follow(served, k) for k in (5, 25, 11)), strict=True))
            release = bench.ours(DIABETES, tomllib.loads(served.get("download/spec").body.decode()), {})
            line(name, f"{early:.1f}", f"{whole:.1f}", f"{whole / release.seconds:.2f}")
            for old, new in (("both", "sensitive"), ("facts", "keep")):
                served.post("role", columns=[each["name"] for each in columns if each["role"] == old], role=new)


def _follow(served: Served, k: int) -> tuple[float, float]:
    began = time.perf_counter()
    served.post("set", keys=["privacy", "k"], value=k)
    served.post("start/preview")
    until(lambda: "early" in (served.state()["job"] or ["early"]))
    early = time.perf_counter() - began
    until(lambda: not served.state()["job"])
    if served.state()["results"]["preview"]["outdated"]:
        raise SystemExit(served.state()["problems"])
    return early, time.perf_counter() - began
