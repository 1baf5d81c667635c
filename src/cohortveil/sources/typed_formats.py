"""What a number means under a display format of SAS, SPSS or Stata: a date, a time, or a code with leading zeros."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Origin
from cohortveil.runtime import BadInput
from cohortveil.sources.number_formats import NumberFormat
from cohortveil.sources.times import write_durations

_SECOND, _DAY = 10**6, 86_400 * 10**6
_LONGEST_WAIT = 3660 * _DAY  # Under a time's format, a column that goes further holds dates.
_1960, _1582 = datetime(1960, 1, 1), datetime(1582, 10, 14)


class _Clock(NamedTuple):
    formats: str
    shows: str
    unit: int
    """In microseconds."""
    start: datetime = _1960


_LANGUAGE = "(EUR|AFR|CAT|CRO|CSY|DAN|DES|DEU|ENG|ESP|FIN|FRA|FRS|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)DF"
_ISO = "(B|E|IS)8601"
_SAS_PARTS = r"DAY|DOWNAME|JULDAY|MONNAME|MONTH|MONYY|QTRR?|WEEKDAY|WEEK[UVW]|YEAR|YYMON|YYWEEK[UVW]|YYQZ"
_SAS = (
    _Clock(rf"{_SAS_PARTS}|(MMYY|YYMM|YYQR?)[BCDNPS]?|NLDATE(Y\w*|MN|WN)|{_LANGUAGE}(DN|DWN|MN|MY)", "period", _DAY),
    _Clock(r"DT(MONYY|YEAR|YYQC|WEEKV)|NLDATM(Y\w*|MN|WN)", "period", _SECOND),
    _Clock(rf"TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|{_ISO}(T[MXZ]|LZ)|JTIME[HMSW]+", "time", _SECOND),
    _Clock(
        rf"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|WKDATX)|NLDATM\w*|{_ISO}(D[NTXZ]|LX)|{_LANGUAGE}DT|JDATET|JNENGOTW?",
        "moment",
        _SECOND,
    ),
    _Clock(
        rf"DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(WORD|WEEK)DAT[EX]|JULIAN|PDJUL[GI]|{_ISO}DA|NLDATE\w*|J?NENGO|MINGUO"
        rf"|HDATE|HEBDATE|JDATE\w+|{_LANGUAGE}(DD|DE|WDX|WKX)",
        "day",
        _DAY,
    ),
)
_CLOCKS = {
    "sas7bdat": _SAS,
    "xport": _SAS,
    "sav": (
        _Clock("QYR|MOYR|WKYR", "period", _SECOND, _1582),
        _Clock("[DM]?TIME", "time", _SECOND, _1582),
        _Clock("DATETIME|YMDHMS", "moment", _SECOND, _1582),
        _Clock("[AEJS]?DATE", "day", _SECOND, _1582),
    ),
    "dta": (
        _Clock(r"%t?d[^DdJj]+", "period", _DAY),
        _Clock(r"%t?d.*", "day", _DAY),
        _Clock(r"%t[cC][^DdJjNnYy]+", "time", 1000),
        _Clock(r"%t[cC].*", "moment", 1000),
    ),
}
_STATA_PERIODS = {"w": 52, "m": 12, "q": 4, "h": 2}
# The first days after a leap second, which Stata's %tC counts.
_LEAPS = sorted(
    [datetime(year, 7, 1) for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)]
    + [datetime(year, 1, 1) for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)]
)


def find_padding(code: str, kind: str) -> NumberFormat | None:
    """The same format in a spreadsheet's terms, if it adds leading zeros."""
    if kind != "dta" and re.match(r"SSN\d*\.?$", code):
        return NumberFormat("000-00-0000")
    found = re.fullmatch(
        {"dta": r"%-?0(\d+)[.,](\d+)[fg]", "sav": r"N(\d+)\.?(\d*)"}.get(kind, r"Z(\d+)\.?(\d*)"), code
    )
    if not found:
        return None
    decimals = "." + "0" * int(found[2]) if int(found[2] or 0) and not code.endswith("g") else ""
    return NumberFormat(decimals.rjust(int(found[1]), "0"))


def shows_period(code: str, kind: str) -> bool:
    """Whether a format shows less of a date than its day."""
    return bool((clock := _find_clock(code, kind)) and clock.shows == "period")


def read_times(numbers: pl.Series, code: str, kind: str, origin: Origin) -> pl.Series | None:
    """None if the format is for neither dates nor times. A week, month, quarter or half year gives its first day."""
    if kind == "dta" and (period := re.match(r"%-?t([wmqhb])", code)):
        if period[1] == "b":
            raise BadInput(
                "its dates count the days of a business calendar, which the file does not hold.",
                where=origin.locate(numbers.name),
                remedy="Convert them with Stata's dofb(), or leave the column out.",
            )
        numbers, code = _count_days(numbers, _STATA_PERIODS[period[1]]), "%td"
    if not (clock := _find_clock(code, kind)):
        return None
    ticks = numbers.cast(pl.Float64).fill_nan(None) * clock.unit
    first, last = ((end - clock.start) / timedelta(microseconds=1) for end in (datetime.min, datetime(9999, 12, 31)))
    origin.refuse_any(
        (ticks < (-last if clock.shows == "time" else first)) | (ticks >= last + _DAY),
        f"not a date of the years 1 to 9999, though its format is {code}",
        "Correct the cell or the column's format, or declare the value as missing.",
    )
    ticks = (ticks / 1000).round().cast(pl.Int64) * 1000  # A float holds SPSS's seconds to little more than this.
    if code.replace("-", "").startswith("%tC"):
        leaps = [(day - _1960) // timedelta(microseconds=1) + at * _SECOND for at, day in enumerate(_LEAPS)]
        ticks -= pl.Series(np.searchsorted(leaps, ticks.fill_null(0), side="right") * _SECOND)
    if clock.shows == "time" and not (ticks.abs() > _LONGEST_WAIT).any():
        return write_durations(ticks)
    moments = (ticks + (clock.start - datetime(1970, 1, 1)) // timedelta(microseconds=1)).cast(pl.Datetime("us"))
    return moments.dt.date() if clock.shows in ("day", "period") else moments


def _find_clock(code: str, kind: str) -> _Clock | None:
    name = code.replace("%-", "%") if kind == "dta" else re.sub(r"\d*\.?\d*$", "", code.upper())
    return next((clock for clock in _CLOCKS[kind] if re.fullmatch(clock.formats, name)), None)


def _count_days(periods: pl.Series, a_year: int) -> pl.Series:
    """From 1960. Each of Stata's years starts a new week, and has 52."""
    counts = periods.cast(pl.Float64).fill_nan(None).floor().clip(-1e7, 1e7)
    years, within = np.divmod(counts.fill_null(0).cast(pl.Int64).to_numpy(), a_year)
    months, days = (0 * within, 7 * within) if a_year == 52 else (within * 12 // a_year, 0)
    starts = (np.datetime64("1960-01") + 12 * years + months).astype("M8[D]") + days
    return pl.Series(periods.name, (starts - np.datetime64("1960-01-01")).astype(float)).set(counts.is_null(), None)
