"""Times a method alone, on a table that is already read. Arguments: the table, and the spec as JSON."""

import json
import statistics
import sys
import time
from dataclasses import replace

import numpy as np

import cohortveil
from cohortveil.methods import method_of
from cohortveil.methods.base import Randomness

table = cohortveil.read(sys.argv[1], json.loads(sys.argv[2]))
method, seconds = method_of(table.spec), []
for _ in range(3):
    start = time.perf_counter()
    method.run(replace(table), method.accept(table.plan), Randomness(np.random.default_rng(0), np.random.default_rng()))
    seconds.append(time.perf_counter() - start)
print(json.dumps({"seconds": statistics.median(seconds)}))
