"""The spec's [time] table."""

import datetime
import re
from typing import Literal, Self

from pydantic import model_validator

from cohortveil.spec.fields import Name
from cohortveil.spec.settings import Settings
from cohortveil.text.glossary import in_english

TIME_ACTIONS = ("days", "shift")


class Time(Settings):
    anchor: Name | None = None
    """As TABLE.COLUMN. By default it is each patient's earliest event."""
    first_day: Literal[0, 1] = 0
    """The number of the anchor's own day. With 1 there is no day 0, as in a trial's study days."""
    start: datetime.date | None = None
    """The extract's first day, for `shift`. By default it is that of the visits."""
    end: datetime.date | None = None
    """The first and last day on which the extract could have recorded an event."""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError("start should not be after end")
        return self


def is_birth(name: str) -> bool:
    """Whether a column of dates is named as a birth, which is no event of the extract."""
    return bool(re.search(r"\b(birth|born)\b", in_english(name)))
