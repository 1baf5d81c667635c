"""Whom an entry in the records names. A permit is only for the person whose id it is; a refusal, for all it may be."""

import polars as pl

from cohortveil.core.identity import person_keys


def match_entries(entries: pl.Series, people: pl.Series) -> pl.DataFrame:
    """The places of an `entry` and of a `person` whom it may name, and `how`.

    That is "same" for her id, "part" where it is one of several as in "2 3", and "near" for a likely slip.
    """
    listed, known = _number(person_keys(entries), "entry"), _number(person_keys(people), "person")
    parts = _number(entries.str.extract_all(r"[^\s;,|/&+]+"), "entry").filter(pl.col("key").list.len() > 1)
    parts = parts.explode("key").with_columns(pl.col("key").map_batches(person_keys, pl.String))
    pairs = (
        ("same", listed, known),
        ("part", parts, known),
        ("near", _undo_slips(entries, listed), known),
        ("near", listed, _undo_slips(people, known)),
    )
    return pl.concat(a.join(b, on="key").select("entry", "person", how=pl.lit(how)) for how, a, b in pairs)


def _number(keys: pl.Series, name: str) -> pl.DataFrame:
    return keys.to_frame("key").with_row_index(name)


def _undo_slips(ids: pl.Series, keyed: pl.DataFrame) -> pl.DataFrame:
    """The keys of each id without its separators, without the letters around its number, and with 0 for O, 1 for l."""
    odd = keyed["key"].str.contains(r"\D")
    keyed, key = keyed.filter(odd), keyed["key"].filter(odd)
    spellings = (
        ids.filter(odd).str.replace_all(r"(\d)[\W_]+", "$1"),
        key.str.replace_all(".", "-", literal=True),
        key.str.extract(r"^\D*(\d+)\D*$").fill_null(key),
        key.str.replace_many(["o", "l", "i"], ["0", "1", "1"]),
    )
    others = (person_keys(spelling) for spelling in spellings)
    return pl.concat(keyed.with_columns(key=other).filter(other != key) for other in others)
