"""anjana on one table, in its own environment. Arguments: the table (semicolons), and our spec as JSON."""

import contextlib
import io
import json
import sys
import tempfile
import time

import pandas as pd
from anjana import anonymity

table, spec = pd.read_csv(sys.argv[1], sep=";", dtype=str), json.loads(sys.argv[2])
quasi, (sensitive,), privacy = spec["roles"]["quasi"], spec["roles"]["sensitive"], spec["privacy"]
ladders = {
    name: dict(pd.read_csv(spec["columns"][name]["hierarchy"], sep=";", header=None, dtype=str)) for name in quasi
}
percent = 100 * privacy["max_suppression"]
start = time.perf_counter()
with contextlib.redirect_stdout(io.StringIO()):
    if "l" in privacy:
        released = anonymity.l_diversity(table, [], quasi, sensitive, privacy["k"], privacy["l"], percent, ladders)
    elif "t" in privacy:
        released = anonymity.t_closeness(table, [], quasi, sensitive, privacy["k"], privacy["t"], percent, ladders)
    else:
        released = anonymity.k_anonymity(table, [], quasi, privacy["k"], percent, ladders)
seconds = time.perf_counter() - start
with tempfile.TemporaryFile() as file:
    released.to_csv(file, index=False)
print(json.dumps({"seconds": seconds}))
