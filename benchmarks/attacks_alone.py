"""Our three attacks that Anonymeter has too, on a release that no method made. Arguments as for peer_anonymeter.py."""

import json
import secrets
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import cohortveil
from cohortveil.attacks.inference import inference
from cohortveil.attacks.membership import linkability
from cohortveil.attacks.scenario import People, Scenario
from cohortveil.attacks.singling import singling_out

folder, plan = Path(sys.argv[1]), json.loads(sys.argv[2])
members, control, released = (
    pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("members", "control", "released")
)
known = [name for name in members.columns if name != plan["secret"]]
roles = {"quasi": known[:1], "keep": known[1:], "sensitive": [plan["secret"]]}


def attacks(targets: int) -> dict[str, list[float]]:
    table = cohortveil.read(pl.concat([members, control]), {"roles": roles})
    inside, outside = np.split(np.arange(table.rows), [members.height])
    scene = Scenario(
        People(table, dict.fromkeys(known, 0), targets, secrets.randbits(63)), released, inside, None, outside
    )
    found = (
        singling_out(scene),
        linkability(scene, plan["halves"]),
        inference(scene, "inference", known, plan["secret"]),
    )
    return {attack.name: [attack.risk, *attack.interval] for attack in found}


attacks(10)  # Loads the kernels.
start, cpu = time.perf_counter(), time.process_time()
risks = attacks(plan["targets"])
print(json.dumps({"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu, "risks": risks}))
