"""Reads dates in any usual spelling, and stops where day and month could be swapped."""

import datetime
import re

import numpy as np
import polars as pl

from cohortveil.cohort.codes import Floats, rank_values
from cohortveil.cohort.column import SECONDS_A_DAY, Column, write_dates
from cohortveil.cohort.origin import Origin
from cohortveil.cohort.partial_dates import read_spans
from cohortveil.runtime import BadInput
from cohortveil.spec import ColumnSpec
from cohortveil.spec.time import is_birth
from cohortveil.text.notation import has_short_year

LOOKS_LIKE_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    r"|\d\d?[-/ ]?[A-Za-z]{3,9}[-/ ]?\d{4}|\d\d?-[A-Za-z]{3}-\d\d|[A-Za-z]{3,9} \d\d?,? \d{4})([ T:]\d\d?:\d\d.*)?$"
)
_PLAIN_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
    *("%d-%b-%Y", "%d%b%Y", "%d %B %Y", "%d/%b/%Y", "%B %d, %Y", "%B %d %Y"),
]
_TIMES = ["", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S%.f"]
_ZONE = (
    r"(\d:\d\d(\.\d+)?( ?[AaPp][Mm])?|T\d{6}) ?(Z|(UTC|GMT)?[+-]\d\d?(:?\d\d)?|UTC|[A-Z]{2,3}T)( [A-Z]{3,4}|\[.+\])?$"
)
_DIGITS = r"^(\d{7,8}|\d{8}T?\d{4}(\d\d)?)(\.0+)?$"
_YEAR_FIRST = ["%Y%m%d" + time for time in ("", "%H%M", "%H%M%S", "T%H%M", "T%H%M%S")]
_YEAR, _MONTH, _DAY = r"(18|19|20|21)\d\d", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DIGIT_DATES = (
    rf"^{_YEAR}{_MONTH}{_DAY}(T?[0-2]\d[0-5]\d([0-5]\d)?)?(\.0+)?$",
    rf"^([1-9]|{_DAY}){_MONTH}{_YEAR}(\.0+)?$",
    rf"^([1-9]|{_MONTH}){_DAY}{_YEAR}(\.0+)?$",
)
NO_DATE = r"^(0[-/.0 :]*|9{2,4}[-/.]?99[-/.]?9{2,4}(\.0)?)$"
"""What databases write where there is no date."""
_LONGEST_LIFE, _PLANNED_YEARS = 110, 10
EXCEL = "excel"
_SERIAL_1970, _LAST_DAY = 25_569, 2_958_465
_YEAR_1000 = -30_610_224_000  # In seconds. An earlier year is a two-digit one, whose century is unknown.


def read_dates(cells: pl.Series, settings: ColumnSpec, origin: Origin) -> Column:
    """`cells` are trimmed, and null where blank. The labels are in ISO 8601, whatever was read."""
    # A time is the one on the clock where it was taken, so that a patient's day never moves.
    local = cells.str.replace(_ZONE, "${1}") if cells.str.contains("[:T]").any() else cells
    middles = None
    if settings.is_dated and settings.format != EXCEL:  # A partial date stands for the middle of its month or year.
        spans = read_spans(local)
        middles = (spans["first"] + spans["days"] // 2) * SECONDS_A_DAY
        local = local.set(middles.is_not_null(), None)
    if settings.format == EXCEL:
        seconds, used = _from_serials(local, origin), [EXCEL]
    elif settings.format:
        seconds, used = _parse(local, [_without_zone(settings.format)])
        if has_short_year(settings.format):
            seconds = _in_century(seconds, cells.name, settings, origin)
    else:
        seconds, used = _guess(local, origin)
    seconds = seconds if middles is None else seconds.fill_null(middles)
    origin.refuse_any(
        cells.is_not_null() & seconds.is_null(),
        "not a date in the column's format, or its year has two digits.",
        'Correct the cell or list it under missing; or give the column a format such as "%d/%m/%Y" or '
        '"excel", or type = "category".',
    )
    seconds = _without_missing(seconds, settings.missing)
    guessed = {"format": used[0]} if len(used) == 1 and not (settings.format or used[0].startswith("%Y-")) else {}
    timed = bool((seconds % SECONDS_A_DAY != 0).any())
    codes, values, _ = rank_values(seconds.cast(pl.Float64).to_numpy() / (1 if timed else SECONDS_A_DAY))
    labels = write_dates(pl.Series(cells.name, values).fill_nan(None), timed)
    return Column(cells.name, "date", codes, labels, values.astype(np.float64), timed=timed, guessed=guessed)


def read_days_literally(cells: pl.Series, settings: ColumnSpec) -> Floats:
    """Days since 1970, each cell by itself: in the spec's format, or else in ISO 8601. NaN for any other text."""
    local = cells.str.strip_chars().str.replace(_ZONE, "${1}")
    stated = [_without_zone(settings.format)] if settings.format and settings.format != EXCEL else []
    seconds = _parse(local, stated)[0]
    if settings.format == EXCEL:
        seconds = _serials_in_seconds(local)
    elif settings.last_year and has_short_year(settings.format or ""):
        seconds = _up_to_year(seconds, settings.last_year).dt.epoch("s")
    seconds = seconds.fill_null(_parse(local, [_PLAIN_DAYS[0] + time for time in _TIMES])[0])
    return (_without_missing(seconds, settings.missing) // SECONDS_A_DAY).cast(pl.Float64).to_numpy()


def are_digit_dates(cells: pl.Series) -> pl.Series:
    """Which cells are dates with no mark in them, as 20231230 is, in the order that fits most."""
    return max((cells.str.contains(order) for order in _DIGIT_DATES), key=pl.Series.sum)


def _without_zone(spelling: str) -> str:
    return re.sub(r"( ?(%[:#]*z|%Z|(?<!%)Z|UTC|GMT))+$", "", spelling.replace("%+", "%Y-%m-%dT%H:%M:%S%.f"))


def _without_missing(seconds: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """`missing = ["1900-01-01"]` means that day in any spelling, and at any time."""
    days = pl.Series(missing, dtype=pl.String).str.to_date("%Y-%m-%d", strict=False).drop_nulls().cast(pl.Int64)
    return seconds.set((seconds // SECONDS_A_DAY).is_in(days.implode()).fill_null(False), None) if missing else seconds


def _in_century(seconds: pl.Series, name: str, settings: ColumnSpec, origin: Origin) -> pl.Series:
    """A year of two digits is the latest such year up to `last_year`, or else up to this one."""
    today = datetime.date.today()
    moments = _up_to_year(seconds, settings.last_year or today.year)
    ago = today.year - moments.dt.year()
    if is_birth(name) or ago.is_between(60, 100 - _PLANNED_YEARS, closed="left").any():
        unsure = ago <= _LONGEST_LIFE - 100  # A child, or someone over a hundred.
    else:
        unsure = (ago >= 100 - _PLANNED_YEARS) | (moments.dt.date() > today)  # Long ago, or planned.
    if settings.last_year is None and unsure.any():
        raise BadInput(
            "this year has two digits, and could be in either of two centuries.",
            where=origin.locate(name, unsure.arg_true()[0]),
            remedy="Export years with four digits, or give the column last_year, the latest year that it can hold.",
        )
    return moments.dt.epoch("s")


def _up_to_year(seconds: pl.Series, last: int) -> pl.Series:
    moments = (seconds * 1000).cast(pl.Datetime("ms"))
    years = last - (last - moments.dt.year()) % 100
    return moments.dt.offset_by((years - moments.dt.year()).cast(pl.String) + "y")


def _from_serials(cells: pl.Series, origin: Origin) -> pl.Series:
    """Days as Excel counts them, among any dates that are spelt out."""
    spelt_out = cells.set(_as_number(cells).is_not_null(), None)
    return _serials_in_seconds(cells).fill_null(_guess(spelt_out, origin)[0])


def _as_number(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _serials_in_seconds(cells: pl.Series) -> pl.Series:
    """Excel counts days from 1900. Its day 60 never was."""
    days = _as_number(cells)
    known = (
        pl.when(days.is_between(1, 60, closed="left")).then(days + 1).when(days.is_between(61, _LAST_DAY)).then(days)
    )
    return pl.select(((known - _SERIAL_1970) * SECONDS_A_DAY).round().cast(pl.Int64)).to_series()


def _guess(cells: pl.Series, origin: Origin) -> tuple[pl.Series, list[str]]:
    """Spellings may be mixed, but those with one mark between day and month must all have them in one order."""
    times = _TIMES if cells.str.contains(":", literal=True).any() else [""]
    seconds, used = _parse(cells, [_PLAIN_DAYS[0] + time for time in times])
    if seconds.null_count() == cells.null_count():
        return seconds, used
    digits = cells.set(~cells.str.contains(_DIGITS).fill_null(False), None)
    year_first = digits.str.contains(_DIGIT_DATES[0]).sum() >= are_digit_dates(digits).sum()
    if year_first:
        found, formats = _parse(digits, _YEAR_FIRST)
        seconds, used = seconds.fill_null(found), used + formats
    for mark in ("-", "/", ".", *([] if year_first else [""])):
        marked = cells.str.contains(rf"^\d\d?[{mark}]\d\d?[{mark}]" if mark else _DIGITS)
        some = cells.set(~marked.fill_null(False), None)
        orders = (f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y")
        readings = [_parse(some, [day + time for time in times]) for day in orders]
        (best, formats), (other, _) = sorted(readings, key=lambda reading: reading[0].null_count())
        if best.null_count() == other.null_count() == some.null_count() and not best.equals(other):
            raise BadInput(
                "the dates can be read day first or month first.",
                where=origin.locate(cells.name),
                remedy=f'Give the column format = "{formats[0]}" or format = "{readings[1][1][0]}".',
            )
        seconds, used = seconds.fill_null(best), used + formats
    rest, formats = _parse(
        cells.set(seconds.is_not_null(), None), [day + time for day in _PLAIN_DAYS[1:] for time in times]
    )
    return seconds.fill_null(rest), used + formats


def _parse(cells: pl.Series, formats: list[str]) -> tuple[pl.Series, list[str]]:
    """Seconds since 1970, and null where no format fits; and the formats that did fit."""
    seconds, used = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True), []
    for spelling in formats:
        if (unread := seconds.null_count()) == cells.null_count():
            break
        try:
            moments = _pad(cells, spelling).str.to_datetime(
                spelling.replace(".%f", "%.f"), strict=False, time_unit="ms"
            )
        except pl.exceptions.PolarsError:
            continue
        parsed = moments.dt.epoch("s")
        seconds = seconds.fill_null(pl.select(pl.when(parsed >= _YEAR_1000).then(parsed)).to_series())
        used += [spelling] if seconds.null_count() < unread else []
    return seconds, used


def _pad(cells: pl.Series, spelling: str) -> pl.Series:
    """A date of digits alone may have been a number, and lost a leading zero or gained a ".0". It has one width."""
    if not re.fullmatch(r"(%[YymdHMS]|T)+", spelling):
        return cells
    width = len(spelling) + 2 * spelling.count("%Y")
    padded = cells.str.replace(r"\.0+$", "").str.zfill(width)
    return padded.set((padded.str.len_bytes() != width).fill_null(False), None)
