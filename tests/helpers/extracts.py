"""The same synthetic tables as each kind of extract."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import polars as pl
import xlsxwriter

from helpers.histories import histories_spec, write_histories

NAMES = {"patients": "PERSON", "stays": "Hospital stays", "diagnoses": "DIAGNOSES"}
FILES = ["DIAGNOSES.csv", "Hospital_stays.csv", "PERSON.csv", "dictionary.md"]
KINDS = ["folder", "parquet", "zip", "workbook", "frames", "sqlite", "duckdb"]


def make_frames(people=60, seed=0):
    """It also writes them as a spec with `file` needs them."""
    write_histories(people=people, seed=seed)
    return {name: pl.read_csv(f"{stem}.csv", try_parse_dates=True) for stem, name in NAMES.items()}


def extract_spec(**settings):
    spec = histories_spec(dates="facts", **settings) | {"table": NAMES["patients"]}
    for key, table in spec["tables"].items():
        table["table"] = NAMES[key]
        del table["file"]
    return spec


def write_extract(kind, frames, name="extract"):
    """Returns what a command is given."""
    if kind in ("folder", "parquet"):
        Path(name).mkdir()
        for table, frame in frames.items():
            ending = "csv" if kind == "folder" else kind
            getattr(frame, f"write_{ending}")(Path(name, f"{table}.{ending}"))
    elif kind == "zip":
        with zipfile.ZipFile(name, "w") as archive:
            for table, frame in frames.items():
                archive.writestr(f"export/{table}.csv", frame.write_csv())
    elif kind == "workbook":
        with xlsxwriter.Workbook(name) as book:
            for table, frame in frames.items():
                frame.write_excel(book, table)
    elif kind == "sqlite":
        with closing(sqlite3.connect(name)) as link, link:
            for table, frame in frames.items():
                link.execute(f'CREATE TABLE "{table}" ({", ".join(frame.columns)})')
                rows = frame.cast({pl.Date: pl.String}).rows()
                link.executemany(f'INSERT INTO "{table}" VALUES ({", ".join("?" * frame.width)})', rows)
    elif kind == "duckdb":
        import duckdb

        with duckdb.connect(name) as link:
            for table, frame in frames.items():
                link.from_arrow(frame.to_arrow()).create(f'"{table}"')
    return frames if kind == "frames" else name
