"""Writes a spreadsheet's number as its number format shows it, with dates in ISO 8601."""

import operator
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cached_property
from typing import NamedTuple

from cohortveil.sources.times import write_clock

GENERAL = "General"
# The formats that a workbook names by number. Those that are left out are General, or show an amount.
BUILT_IN = {
    **{1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 17: "mmm-yy", 22: "m/d/yy h:mm"},
    **dict.fromkeys((14, 15, 16, *range(27, 32), 36, *range(50, 59), *range(71, 75), 81), "m/d/yy"),
    **dict.fromkeys((18, 19, 20, 21, *range(32, 36), 45, 47, 75, 76, 78, 80), "h:mm:ss"),
    **{46: "[h]:mm:ss", 77: "m/d/yy h:mm", 79: "[h]:mm:ss"},
}
DAY_ZERO, DAY_ZERO_1904 = datetime(1899, 12, 30), datetime(1904, 1, 1)

_TOKEN = re.compile(r'(?is)"[^"]*"|[\\_*].|\[[^]]*]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.')
_CONDITION = re.compile(r"\[([<>=]+) *(-?[\d.]+)]")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne}
_PLACES = ("0", "#", "?")
_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000}
_LONGEST_WAIT = 10_000  # In days. Under a time's format, a larger number is a date.
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


class Reading(NamedTuple):
    """A cell's text as the sheet shows it, and with all that is stored. Most cells have one text for both."""

    shown: str
    stored: str
    rounded: bool = False
    """Whether only digits are out of sight. Otherwise it is a part of a date, or the whole value."""


def write_number(number: float) -> str:
    """To the fifteen digits that a spreadsheet keeps."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e21 else f"{number:.15g}"


class NumberFormat:
    """A format has up to three sections for numbers: the positive, the negative and zero, unless it sets conditions."""

    def __init__(self, code: str, day_zero: datetime = DAY_ZERO) -> None:
        parts: list[list[str]] = [[]]
        for token in (found[0] for found in _TOKEN.finditer(code or GENERAL)):
            parts.append([]) if token == ";" else parts[-1].append(token)
        self.sections = [_Section(tokens, day_zero) for tokens in parts[:3]]
        self.hides_text = parts[3:4] == [[]]
        self.is_general = code.lower() in ("general", "standard", "boolean", "@", "")

    def read(self, number: float) -> Reading:
        if self.is_general:
            return Reading(text := write_number(number), text)
        section = self._choose(number)
        if section.fields:
            return section.read_time(number)
        if section.has_number:
            return section.read_number(number)
        words = "".join(map(_literal, section.tokens)).strip()
        if not any(map(str.isalnum, words)):  # A zero is often shown as a dash, or not at all.
            words = "" if number else "0"
        return Reading(words, write_number(number))

    def _choose(self, number: float) -> "_Section":
        first = self.sections[0]
        if any(section.condition for section in self.sections):
            return next((section for section in self.sections if section.takes(number)), first)
        at = 1 if number < 0 else 2 if number == 0 else 0
        section = self.sections[at] if at < len(self.sections) else first
        # Brackets or a colour may stand for the minus sign, which is always written here.
        return first if section.has_number and first.has_number else section


@dataclass
class _Section:
    tokens: list[str]
    day_zero: datetime

    @cached_property
    def condition(self) -> re.Match[str] | None:
        return next(filter(None, map(_CONDITION.fullmatch, self.tokens)), None)

    def takes(self, number: float) -> bool:
        return not self.condition or bool(_TESTS[self.condition[1]](number, float(self.condition[2])))

    @cached_property
    def has_number(self) -> bool:
        return any(token.lower() in (*_PLACES, "general", "@") for token in self.tokens)

    @cached_property
    def fields(self) -> str:
        """The parts of a date or time that are shown, by `strftime`'s letters. A bracket marks elapsed time."""
        found = [token.lower() for token in self.tokens if re.fullmatch(r"(?i)\[?([ymdhs])\1*]?", token)]
        if self.has_number and not any("s" in token and ":" in self.tokens for token in found):
            found = [token for token in found if token[0] == "["]  # As in `0 mg`, written with no quotes.
        letters = "".join("A" if token.startswith("ddd") else token.strip("[")[0] for token in found)
        letters = re.sub(r"(?<=h)m|m(?=s)", "M", letters).translate(str.maketrans("yhs", "YHS"))
        return "[" + letters.replace("m", "M") if any(token[0] == "[" for token in found) else letters

    def read_time(self, days: float) -> Reading:
        fields, plain = self.fields, write_number(days)
        if abs(days) > 3e6:
            return Reading(plain, plain)
        ticks = round(days * _MILLISECONDS["d"])
        if fields in ("[H", "[M", "[S"):
            units = ticks / _MILLISECONDS[fields[1].lower()]
            return Reading(str(int(units)), write_number(units), True)
        if fields[0] == "[":
            clock = write_clock(ticks * 1000, hour_digits=1)
            return Reading(clock := clock if "S" in fields else clock.removesuffix(":00"), clock)
        dated, timed = (not set(letters).isdisjoint(fields) for letters in ("YmdA", "HMS"))
        if not dated and days < _LONGEST_WAIT:
            return Reading(clock := write_clock(ticks * 1000), clock)
        with suppress(OverflowError):
            moment = self.day_zero + timedelta(milliseconds=ticks)
            if self.day_zero == DAY_ZERO and 0 <= days < 61:  # Excel counts a 0 January and a 29 February in 1900.
                moment += timedelta(days=1)
                if not 1 <= days < 60:
                    return Reading(day := "1900-01-00" if days < 1 else "1900-02-29", day)
            day, clock = moment.date().isoformat(), write_clock(ticks % _MILLISECONDS["d"] * 1000)
            stored = day if not timed and clock == "00:00:00" else f"{day} {clock}"
            if "d" in fields and "m" in fields:
                return Reading(stored if timed else day, stored)
            parts = {"Y": day[:7] if "m" in fields else day[:4], "m": "" if "Y" in fields else f"{moment:%B}"}
            parts |= {"A": f"{moment:%A}", "d": day[8:], "H": clock}
            return Reading(" ".join(text for field, text in parts.items() if text and field in fields) or clock, stored)
        return Reading(plain, plain)

    @cached_property
    def _layout(self) -> tuple[list[str], list[str]]:
        """The tokens before the decimal point, and after it."""
        point = self.tokens.index(".") if "." in self.tokens else len(self.tokens)
        return self.tokens[:point], self.tokens[point + 1 :]

    @cached_property
    def _step(self) -> Decimal:
        return Decimal(1).scaleb(-sum(map(self._layout[1].count, _PLACES)))

    @cached_property
    def _is_amount(self) -> bool:
        """Grouped thousands and money mark a quantity, whose zeros and signs are only for the eye."""
        marks = [token.strip('"\\') for token in self.tokens if not token.startswith(("_", "*"))]
        signs = [sign for mark in marks if not mark.startswith("[") for sign in mark]
        money = "Sc" in map(unicodedata.category, signs) or any(re.match(r"\[\$[^-\]]", mark) for mark in marks)
        return money or "," in self.tokens

    @cached_property
    def _is_exact(self) -> bool:
        """Whether there are no places to fill: General, an exponent or a fraction."""
        lower = [token.lower() for token in self.tokens]
        fraction = "/" in lower and ("?" in lower or "#" in lower)
        return fraction or lower.count(".") > 1 or not {"general", "@", "e+", "e-"}.isdisjoint(lower)

    def read_number(self, number: float) -> Reading:
        if self._is_exact:
            plain = write_number(number)
            if any(token.lower() == "general" for token in self.tokens) and not self._is_amount:
                plain = "".join(plain if token.lower() == "general" else _literal(token) for token in self.tokens)
            return Reading(plain.strip(), plain.strip())
        value = Decimal(write_number(number)).scaleb(2 * self.tokens.count("%"))
        shown = value.quantize(self._step, context=_ROUNDING)
        text = self._fill(value)
        return Reading(text if shown == value else self._fill(shown), text, True)

    def _fill(self, value: Decimal) -> str:
        """No digit of the value is dropped."""
        whole, _, decimals = f"{abs(value):f}".partition(".")
        (before, after), sign, decimals = self._layout, "-" * (value < 0), decimals.rstrip("0")
        if self._is_amount:
            return f"{sign}{whole}{'.' * bool(decimals)}{decimals}{'%' * self.tokens.count('%')}"
        places = [at for at, token in enumerate(before) if token in _PLACES] or [len(before)]
        digits, written = list(whole.zfill(before.count("0"))), [*map(_literal, before), ""]
        for at in reversed(places[1:]):
            written[at] = digits.pop() if digits else ""
        written[places[0]] = "".join(digits)
        if decimals := decimals.ljust(after.count("0"), "0"):
            written[places[-1]] += f".{decimals}"
        return sign + "".join([*written, *map(_literal, after)]).strip()


def _literal(token: str) -> str:
    """What a token writes of itself."""
    if token[0] in '"\\':
        return token[1:-1] if token[0] == '"' else token[1:]
    return "" if token[0] in "[_*" or token in _PLACES else token
