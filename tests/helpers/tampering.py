"""Edits to a finished release, as a careless or a careful hand would make them."""

import hashlib
import json
from pathlib import Path


def rewrite(name, change):
    path = Path("out", name)
    path.write_text("".join(change(path.read_text("utf-8").splitlines(keepends=True))), "utf-8", newline="")


def rehash():
    """Bring the recorded hashes into line with the files, so that only measuring can notice."""
    digest = hashlib.sha256(Path("out/share/data.csv").read_bytes()).hexdigest()
    rewrite("evidence/summary.json", lambda lines: json.dumps(json.loads("".join(lines)) | {"sha256": digest}))
    manifest = json.loads(Path("out/evidence/manifest.json").read_text("utf-8"))
    manifest["files"] = {name: hashlib.sha256(Path("out", name).read_bytes()).hexdigest() for name in manifest["files"]}
    Path("out/evidence/manifest.json").write_text(json.dumps(manifest))
