"""`withdrawn` on releases of linked tables."""

from collections import Counter
from pathlib import Path

import polars as pl

import cohortveil

from helpers.histories import histories_spec, write_histories
from helpers.support import read_rows


def test_her_rows_are_counted_in_every_table_and_none_if_all_were_truncated(cli):
    write_histories()
    pl.read_csv("patients.csv").with_row_index("number").write_csv("patients.csv")
    # Any shift takes the last date of all past the end.
    stays = pl.read_csv("stays.csv").filter(pl.col("who") != "CANARY0x0")
    last = pl.DataFrame([{"who": "CANARY0x0", "admitted": "2018-06-01", "discharged": "2018-06-01"}])
    pl.concat([stays, last]).write_csv("stays.csv")
    spec = histories_spec(codes="keep", dates="keep")
    spec["roles"]["keep"] = ["number"]
    spec["columns"]["number"] = {"contains": "nothing-identifying"}
    cohortveil.release("patients.csv", spec, "out", report=False)
    rows = Counter(row["who"] for name in ("data", "stays", "diagnoses") for row in read_rows(f"out/share/{name}.csv"))
    expected = {f"CANARY0x{row['number']}": rows[row["who"]] for row in read_rows("out/share/data.csv")}

    def holding(person):
        (found,) = cohortveil.find_releases(person, "out").releases
        return found.status, found.released_rows

    for person in list(expected)[:5]:
        assert holding(person) == ("released", expected[person])
    assert ("CANARY0x0" in expected, holding("CANARY0x0")) == (False, ("absent", 0))
    with Path("out/private/rows-stays.csv").open("a") as file:
        file.write("1,1,x\n")
    assert holding("CANARY0x0") == ("unknown", None)
