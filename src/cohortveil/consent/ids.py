"""Whom an entry in the records names. A permit is only for the person whose id it is; a refusal, for all it may be."""

import polars as pl

from cohortveil.text.identity import person_keys


def match_entries(entries: pl.Series, people: pl.Series) -> pl.DataFrame:
    """The places of an `entry` and of a `person` whom it may name, and `how`.

    That is "same" for her id, "part" where it is one of several as in "2 3", and "near" for a likely slip.
    """
    listed = person_keys(entries).to_frame("key").with_row_index("entry")
    known = person_keys(people).to_frame("key").with_row_index("person")
    several = entries.to_frame("key").with_row_index("entry").filter(pl.col("key").str.contains(r"[\s;,|/&+]"))
    parts = several.with_columns(pl.col("key").str.extract_all(r"[^\s;,|/&+]+")).explode("key").drop_nulls()
    parts = parts.with_columns(key=person_keys(parts["key"]))
    pairs = (
        ("same", listed, known),
        ("part", parts, known),
        ("near", _undo_slips(entries, listed), known),
        ("near", listed, _undo_slips(people, known)),
    )
    return pl.concat(a.join(b, on="key").select("entry", "person", how=pl.lit(how)) for how, a, b in pairs)


def _undo_slips(ids: pl.Series, keyed: pl.DataFrame) -> pl.DataFrame:
    """The keys of each id without its separators, without the letters around its number, and with 0 for O, 1 for l."""
    key, grouped = pl.col("key"), pl.col("key").str.contains(r"\d[-.]\d")
    slips = (
        (grouped | pl.col("id").str.ends_with(".000"), pl.col("id").str.replace_all(r"(\d)[\W_]+", "$1")),
        (grouped, key.str.replace_all(".", "-", literal=True)),
        (key.str.contains(r"^\D+\d+\D*$|^\d+\D+$"), key.str.replace_all(r"\D", "")),
        (key.str.contains("[oli]"), key.str.replace_many(["o", "l", "i"], ["0", "1", "1"])),
    )
    others = pl.concat(keyed.with_columns(id=ids).filter(fits).with_columns(id=undone) for fits, undone in slips)
    others = others.with_columns(id=person_keys(others["id"]))
    return others.filter(pl.col("id") != key).drop("key").rename({"id": "key"})
