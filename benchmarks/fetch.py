"""Fetches the public data that the tests and benchmarks use from its publishers, and checks each file's SHA-256.

./run benchmarks/fetch.py [SOURCE ...]

The files go to data/, or to the folder that COHORTVEIL_DATA names. One that is there already is only checked.
"""

import argparse
import gzip
import hashlib
import io
import sys
import tempfile
import tomllib
import urllib.request
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

from reference.public_data import FOLDER

SOURCES = tomllib.loads((Path(__file__).parent / "reference/public_data.toml").read_text(encoding="utf-8"))
_ADULT_HEADER = (
    b"age,workclass,fnlwgt,education,education_num,marital_status,occupation,relationship,race,sex,capital_gain,"
    b"capital_loss,hours_per_week,native_country,income"
)


def complete_adult(archive: bytes) -> bytes:
    """The training and test rows that lack no value."""
    lines = (line for part in ("adult.data", "adult.test") for line in _unzip(archive, part).splitlines())
    rows = (line.replace(b", ", b",").removesuffix(b".") for line in lines if b"," in line and b"?" not in line)
    return b"".join(row + b"\n" for row in (_ADULT_HEADER, *rows))


def from_r(saved: bytes) -> bytes:
    return _read_r(saved).to_csv(index=False, lineterminator="\n").encode()


def from_r_whole(saved: bytes) -> bytes:
    """Columns of whole numbers are written without a point."""
    table = _read_r(saved)
    whole = {name: int for name, cells in table.items() if (cells % 1 == 0).all()}
    return table.astype(whole).to_csv(index=False, lineterminator="\n").encode()


def with_crlf(text: bytes) -> bytes:
    """The repository holds these files with their carriage returns taken out."""
    return b"\n".join(line and line + b"\r" for line in text.split(b"\n"))


RECIPES = {recipe.__name__: recipe for recipe in (complete_adult, from_r, from_r_whole, with_crlf)}


def _read_r(saved: bytes) -> Any:
    import pyreadr

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "table.rda").write_bytes(saved)
        return next(iter(pyreadr.read_r(path).values()))


def _unzip(archive: bytes, member: str) -> bytes:
    return zipfile.ZipFile(io.BytesIO(archive)).read(member)


@cache
def _download(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=120) as response:
        return response.read()


def fetch(path: Path, url: str, entry: dict[str, Any]) -> str:
    """Says what was done. A file with other contents than the listed ones is neither kept nor replaced."""
    packed, present = path.suffix == ".gz", path.exists()
    if present:
        content = gzip.decompress(path.read_bytes()) if packed else path.read_bytes()
    else:
        content = _download(url + entry.get("from", ""))
        for member in entry.get("member", ()):
            content = _unzip(content, member)
        content = RECIPES[entry["make"]](content) if "make" in entry else content
    if hashlib.sha256(content).hexdigest() != entry["sha256"]:
        raise ValueError("it differs; delete it to fetch it again" if present else "the publisher's file differs")
    if not present:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.part")
        partial.write_bytes(gzip.compress(content, mtime=0) if packed else content)
        partial.replace(path)
    return "checked" if present else "fetched"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=f"of {', '.join(SOURCES)}; by default all")
    names, failed = parser.parse_args().sources or SOURCES, 0
    if unknown := set(names) - set(SOURCES):
        parser.error(f"no source is called {', '.join(unknown)}")
    for source in map(SOURCES.get, names):
        print(f"{source['credit']} ({source['licence']})")
        for name, entry in source["files"].items():
            try:
                print(f"  {name}: {fetch(FOLDER / name, source['url'], entry)}")
            except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
                print(f"  {name}: FAILED, {error}")
                failed += 1
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
