"""What a Safe Harbor release rests on, column by column."""

from collections.abc import Iterator

from cohortveil.core.errors import quoted
from cohortveil.core.safe_harbor import VOUCHED, columns_holding
from cohortveil.core.spec import Spec

_CUTS = {
    "date": "dates were cut to years in {}",
    "age": "ages over 89 were pooled in {}",
    "zip": "ZIP codes were cut to three digits in {}",
}


def statement(spec: Spec) -> str:
    steps = [words.format(quoted(names)) for kind, words in _CUTS.items() if (names := columns_holding(spec, kind))]
    done = "; ".join(steps) or "no column was taken for dates, ages or ZIP codes, so none was cut"
    return f"Under Safe Harbor, {done}. A person must confirm the rest."


def limits(spec: Spec) -> Iterator[str]:
    if vouched := columns_holding(spec, VOUCHED):
        yield (
            "Released on the steward's word alone, and not checked for dates, ages, places or identifiers: "
            f"{quoted(vouched, len(vouched))}."
        )
    if recognized := columns_holding(spec, None):
        yield (
            "Released uncut, as they look like findings or traits. That they hold nothing else rests on the steward's "
            f"word: {quoted(recognized, len(recognized))}."
        )
    if columns_holding(spec, "age") and columns_holding(spec, "date"):
        yield "Ages were not held against years. An age, with an earlier and a later year, can imply one over 89."
    yield "This is no finding of compliance."
