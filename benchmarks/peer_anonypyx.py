"""anonypyx's Mondrian, the partition step alone, in its own environment. Arguments: the table, k, the columns."""

import json
import sys
import time

import anonypyx
import pandas as pd

table = pd.read_csv(sys.argv[1], usecols=sys.argv[3:])
table = table.astype({name: "category" for name in table if not pd.api.types.is_numeric_dtype(table[name])})
job = anonypyx.Anonymiser(table, k=int(sys.argv[2]), feature_columns=sys.argv[3:], algorithm="Mondrian")
start = time.perf_counter()
job.algorithm.partition(job.parameters)
print(json.dumps({"seconds": time.perf_counter() - start}))
