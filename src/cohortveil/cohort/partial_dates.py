"""Dates that lack their day, or their month too."""

import polars as pl

_UNKNOWN = r"(?:unk?|uk|uuu?|xxx?|nk|00|99|\?\?|--?)"
_MONTH = r"(?P<month>0?[1-9]|1[0-2]|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_YEAR, _MARK = r"(?P<year>(?:1[89]|2[012])\d\d)", "[-/. ]"
_SPELLINGS = (
    rf"{_YEAR}(?:{_MARK}{_MONTH}(?:{_MARK}{_UNKNOWN})?|{_MARK}{_UNKNOWN}(?:{_MARK}(?:{_UNKNOWN}|\d\d))?|\.0)?",
    rf"(?:{_UNKNOWN}{_MARK}?)?(?:{_MONTH}|{_UNKNOWN}){_MARK}?{_YEAR}",
)
_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def read_spans(cells: pl.Series) -> pl.DataFrame:
    """For each cell, the `first` day of its month or year, since 1970, and how many `days` that has. Null if full."""
    texts = cells.unique().drop_nulls()
    bare = texts.str.strip_chars().str.to_lowercase()
    bare = bare.set(bare.str.contains(r"^\d{5,}$"), None)  # Digits alone are a whole date, or none.
    one, other = (bare.str.extract_groups(f"^{spelling}$").struct.unnest() for spelling in _SPELLINGS)
    month = (
        one["month"]
        .fill_null(other["month"])
        .str.head(3)
        .replace({name: str(at + 1) for at, name in enumerate(_NAMES)})
    )
    first = pl.date(pl.lit(one["year"].fill_null(other["year"])).cast(int), pl.lit(month).cast(int).fill_null(1), 1)
    after = first.dt.offset_by(pl.when(month.is_null()).then(pl.lit("1y")).otherwise(pl.lit("1mo")))
    spans = pl.select(cell=texts, first=first.cast(pl.Int64), days=(after - first).dt.total_days()).drop_nulls()
    return cells.to_frame("cell").join(spans, on="cell", how="left", maintain_order="left").drop("cell")
