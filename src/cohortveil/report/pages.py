"""Fills a template in. Every page is one file, with no script and nothing fetched."""

from functools import cache
from typing import Any

import jinja2

from cohortveil.report import flags
from cohortveil.report.sentences import list_factors
from cohortveil.risk.results import mask_exposed
from cohortveil.text import mask
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.words import MEASURES, MODEL_NAMES, Masked, figure, p_value, percent, say_facts, signed


def fill(template: str, /, **values: Any) -> str:
    return _pages().get_template(template).render(**values)


@cache
def _pages() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        percent=percent,
        figure=figure,
        p_value=p_value,
        signed=signed,
        named=(MEASURES | MODEL_NAMES).get,
        note=mask.note,
    )
    pages.tests.update(masked=lambda value: isinstance(value, Masked))
    pages.globals.update(
        flags=flags,
        mask=mask,
        mask_exposed=mask_exposed,
        list_factors=list_factors,
        say_facts=say_facts,
        small_group=SMALL_GROUP,
    )
    return pages
