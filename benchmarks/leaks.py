"""Our attacks beside Anonymeter's, on releases that leak a known share of their rows."""

import json
import sys

import polars as pl
from harness import HERE, Bench, heading, line
from processes import run

from reference import locate


def attacks(bench: Bench) -> None:
    """adult_complete in thirds: members, control, and strangers who fill the release up. One run of each tool."""
    people = pl.read_csv(locate("adult/adult_complete.csv.gz")).sample(fraction=1, shuffle=True, seed=0)
    members, control, strangers = people.iter_slices(people.height // 3)
    plan = json.dumps({"targets": 2000, "secret": "occupation", "halves": [people.columns[::2], people.columns[1::2]]})
    members.write_csv(bench.scratch / "members.csv")
    control.write_csv(bench.scratch / "control.csv")
    heading(
        "Attacks on adult_complete", "Rows leaked", "Attack", "Our risk", "Anonymeter's", "No lower than its bottom"
    )
    times = []
    for share in (0, 0.5, 1):
        leaked = round(share * members.height)
        released = pl.concat([members[:leaked], strangers[leaked:]]).sample(fraction=1, shuffle=True, seed=1)
        released.write_csv(bench.scratch / "released.csv")
        ours = run(sys.executable, HERE / "attacks_alone.py", bench.scratch, plan).result
        theirs = run(bench.peer("anonymeter==1.1.0"), HERE / "peer_anonymeter.py", bench.scratch, plan).result
        for name, mine in ours["risks"].items():
            other = theirs["risks"][name]
            shown = ("{:.3f} ({:.3f} to {:.3f})".format(*risk) for risk in (mine, other))
            line(f"{share:.0%}", name, *shown, "yes" if mine[0] >= other[1] else "NO")
        times.append((share, ours, theirs))
    heading("The three attacks together, warm", "Rows leaked", "Seconds", "Anonymeter's", "Times faster", "By CPU time")
    for share, ours, theirs in times:
        ratios = (f"{theirs[clock] / ours[clock]:.0f}" for clock in ("seconds", "cpu"))
        line(f"{share:.0%}", f"{ours['seconds']:.2f}", f"{theirs['seconds']:.1f}", *ratios)
