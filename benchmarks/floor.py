"""The least that any release needs: polars reads, shuffles, writes and rereads the table, and both files are hashed.

Arguments: the CSV file, and the file to write.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

import polars as pl


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


data, out = map(Path, sys.argv[1:])
with out.open("wb") as written:
    pl.read_csv(data, infer_schema=False).sample(fraction=1, shuffle=True).write_csv(written)
    os.fsync(written.fileno())
print(json.dumps({"rows": pl.read_csv(out, infer_schema=False).height, "sha256": [sha256(data), sha256(out)]}))
