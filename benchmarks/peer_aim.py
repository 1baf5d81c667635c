"""AIM from the dpmm package, in its own environment. Arguments: a table of categories, and the file to write."""

import contextlib
import json
import sys
import time

import pandas as pd
from dpmm.models.aim import AIMGM

table = pd.read_csv(sys.argv[1])
labels = {name: pd.Index(sorted(set(cells))) for name, cells in table.items()}
codes = pd.DataFrame({name: labels[name].get_indexer(cells) for name, cells in table.items()})
start = time.process_time()
with contextlib.redirect_stdout(sys.stderr):
    model = AIMGM(epsilon=1.0, delta=1e-9, domain={name: len(each) for name, each in labels.items()}, n_jobs=1)
    model.fit(codes)
    drawn = model.generate(n_records=len(table))
seconds = time.process_time() - start
pd.DataFrame({name: labels[name][drawn[name]] for name in table}).to_csv(sys.argv[2], index=False)
print(json.dumps({"seconds": seconds}))
