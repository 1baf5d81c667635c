"""Draws an altair chart as SVG for a page. Importing this takes about a second, so `release` never does."""

import sys

import altair as alt
from markupsafe import Markup

from cohortveil.runtime.caps import GB, ulimits

# Told apart under the common kinds of colour blindness.
PALETTE = ["#1f6f8b", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c6d31", "#777777", "#111111"]

# The renderer's JavaScript engine reserves so much under each `ulimit`, and aborts if it cannot. It uses little of it.
_RESERVED = {"-v": 70 * GB, "-d": GB}
_NOT_DRAWN = Markup("<p>A chart is left out here, because its renderer cannot start under <code>ulimit {}</code>.</p>")

_CONFIG = {
    "aria": False,  # Each mark's label would hold its exact value. The caption describes the chart.
    "font": "sans-serif",
    "view": {"stroke": None},
    "range": {"category": PALETTE},
    "mark": {"color": PALETTE[0]},
    "axis": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "gridColor": "#eef1f4"},
    "legend": {"labelFontSize": 11, "titleFontSize": 12, "labelLimit": 260},
    "header": {"labelFontSize": 12},
}


def svg(chart: alt.TopLevelMixin, description: str) -> Markup:
    """A figure with a caption. The renderer escapes the chart's text, and may fetch nothing."""
    for flag, cap in ulimits().items():
        if "vl_convert" not in sys.modules and cap.limit - cap.used < _RESERVED[flag]:
            return _NOT_DRAWN.format(flag)
    import vl_convert

    drawn = vl_convert.vegalite_to_svg(chart.to_dict(validate=False) | {"config": _CONFIG}, allowed_base_urls=[])
    return Markup('<figure><div aria-hidden="true">{}</div><figcaption>{}</figcaption></figure>').format(
        Markup(drawn), description
    )
