"""The charts of a comparison. Each is absent where the run gives it nothing to show."""

from collections.abc import Callable, Iterable
from typing import Any

import altair as alt
from markupsafe import Markup

from cohortveil.comparison.results import ORIGINAL, VULNERABLE, Comparison
from cohortveil.report.comparison_tables import Row, flatten
from cohortveil.report.svg import PALETTE, svg
from cohortveil.text.words import MEASURES, MODEL_NAMES, p_value, say_facts

_GREY = "#55606e"
_FREE = alt.Scale(zero=False, padding=12)
_LEVELS = PALETTE[0], PALETTE[4], PALETTE[1]
_FEATURES = 15
_NOTHING = Markup()


def _chart(rows: Iterable[Row], **size: Any) -> Any:
    return alt.Chart({"values": list(rows)}, **size)


def _axis(field: str, title: str | None, form: str = "", channel: Callable[..., Any] = alt.X, **more: Any) -> Any:
    axis = alt.Axis(format=form or alt.Undefined, tickCount=6)
    return channel(f"{field}:Q", title=title, axis=axis, **{"scale": _FREE, **more})


def _names(field: str, channel: Callable[..., Any] = alt.Y) -> Any:
    return channel(f"{field}:N", title=None, sort=None, axis=alt.Axis(labelLimit=260))


def _line_at(**place: float) -> Any:
    return _chart([{}]).mark_rule(color=_GREY, strokeDash=[4, 3]).encode(**{k: alt.datum(v) for k, v in place.items()})


class Charts:
    def __init__(self, found: Comparison, shown: str) -> None:
        """`shown` is the candidate that is set beside the original in detail."""
        self._found, self._tables, self._pair = found, flatten(found), list(dict.fromkeys([ORIGINAL, shown]))
        self._design = found.design
        self._measure = found.design.measure if found.design else "loss"
        self._title = f"{MEASURES[self._measure]}, {MODEL_NAMES[found.design.lead_model]}" if found.design else "Loss"
        every: list[Row] = [
            row | {"loss": each.cost, "average_risk": each.average_risk(found.knows)}
            for row, each in zip(self._tables["candidates"], found.candidates, strict=True)
        ]
        self._original, self._releases = every[0], [row for row in every if row["data"] == "FA"]
        self._plotted = [
            row | {"method": row["method"] if row["data"] == "FA" else "original, or its NV sets"}
            for row in every
            if row["data"] != "FA-NV"
        ]
        methods = list(dict.fromkeys(row["method"] for row in self._releases))
        self._colours = dict(zip(methods, PALETTE[:-1] * len(methods), strict=False))

    def _by_method(self, rows: list[Row]) -> Any:
        methods = list(dict.fromkeys(row["method"] for row in rows))
        scale = alt.Scale(domain=methods, range=[self._colours.get(method, PALETTE[-1]) for method in methods])
        return alt.Color("method:N", title=None, scale=scale)

    def _by_candidate(self) -> Any:
        scale = alt.Scale(domain=["original", *self._pair[1:]], range=[PALETTE[1], PALETTE[0]])
        return alt.Color("candidate:N", title=None, scale=scale, legend=alt.Legend(orient="top"))

    def _of_pair(self, table: str) -> list[Row]:
        rows = (row for row in self._tables[table] if row["candidate"] in self._pair)
        return [row | {"candidate": "original"} if row["candidate"] == ORIGINAL else row for row in rows]

    def _score(self) -> Any:
        return _axis(self._measure, self._title, "" if self._design else "~%", alt.Y)

    def frontier(self) -> Markup:
        rows = [row for row in self._plotted if row[self._measure] is not None and not row["epsilon"]]
        sign, edge = 1 if self._design else -1, list[Row]()
        for row in sorted(rows, key=lambda row: (row["average_risk"], -sign * row[self._measure])):
            edge += [row] if not edge or sign * row[self._measure] > sign * edge[-1][self._measure] else []
        risk = f"Average risk with {say_facts(self._found.knows)}" if self._found.knows else "Average risk"
        place = {"x": _axis("average_risk", risk, "~%", scale=alt.Scale(type="log")), "y": self._score()}
        shape = alt.Shape(
            "meets_rule:N", title="Meets the rule", scale=alt.Scale(domain=[True, False], range=["circle", "cross"])
        )
        named = [row for row in rows if row["candidate"] in self._pair]
        layers = (
            _chart(edge).mark_line(color="#c5ccd6", interpolate="step-after").encode(**place),
            _chart(rows).mark_point(filled=True, size=60).encode(**place, color=self._by_method(rows), shape=shape),
            _chart(named).mark_point(size=260, color=PALETTE[-1], strokeWidth=1).encode(**place),
            _chart(named).mark_text(dy=-17, fontWeight="bold").encode(**place, text="candidate:N"),
        )
        corner = "top" if self._design else "bottom"
        words = f"Risk against utility; {corner} left is best. The grey line joins those that nothing beats on both."
        return svg(alt.layer(*layers).properties(width=620, height=320), words) if len(rows) > 1 else _NOTHING

    def curves(self, over: str) -> Markup:
        """Over `k` or over `epsilon`."""
        rows = [row for row in self._releases if row[over]]
        rows = [row | {"knows": row["knows"] or 0} for row in rows]
        if len({row[over] for row in rows}) < 2:
            return _NOTHING
        other, letter = ("epsilon", "k") if over == "k" else ("k", "ε")
        x = alt.X(f"{over}:Q", title=letter, scale=alt.Scale(type="linear" if over == "k" else "log", zero=False))
        lines = _chart(rows, width=310, height=230).mark_line(point=True)
        lines = lines.encode(x=x, color=self._by_method(rows), detail=f"{other}:N")
        if self._found.knows:
            lines = lines.encode(shape=alt.Shape("knows:N", title="Facts known"))
        loss = lines.encode(y=_axis("loss", "Loss, on a square-root scale", "~%", alt.Y, scale=alt.Scale(type="sqrt")))
        panels = [loss] if any(row["loss"] is not None for row in rows) else []
        if self._design:
            panels.append(lines.encode(y=self._score()) + _line_at(y=self._original[self._measure]))
        dashed = " The dashed line is the original." if self._design else ""
        return svg(alt.hconcat(*panels), f"What each {letter} costs.{dashed}") if panels else _NOTHING

    def grid(self) -> Markup:
        rows = [row for row in self._releases if row["k"] and row["epsilon"] and row[self._measure] is not None]
        if len(rows) < 2:
            return _NOTHING
        cells = _chart(rows, width=alt.Step(64), height=alt.Step(26))
        cells = cells.encode(x=alt.X("epsilon:O", title="ε", axis=alt.Axis(labelAngle=0)), y="k:O")
        shade = alt.Color(f"{self._measure}:Q", legend=None, scale=alt.Scale(range=["#f3f5f8", "#8fc3d6"]))
        text = cells.mark_text(color=PALETTE[-1]).encode(text=alt.Text(f"{self._measure}:Q", format=".3f"))
        grid = (cells.mark_rect().encode(color=shade) + text).facet(alt.Facet("method:N", title=None))
        return svg(grid, f"{self._title}, for each k and ε.")

    def sweep(self) -> Markup:
        rows = self._tables["sweep"]
        titles = {name: title for name, title in {**MEASURES, "kl": "KL"}.items() if rows[0].get(name) is not None}
        rows = [row | {"line": row["candidate"].partition(" epsilon")[0]} for row in rows]
        lines = _chart(rows, width=210, height=180).mark_line(point=True)
        lines = lines.encode(
            x=alt.X("epsilon:Q", title="ε", scale=alt.Scale(type="log")), color=alt.Color("line:N", title=None)
        )
        panels = [
            lines.encode(y=_axis(name, titles[name], "", alt.Y)) + _line_at(y=self._original.get(name, 0))
            for name in ("accuracy", "f1", "r2", "kl")
            if name in titles
        ]
        return svg(alt.hconcat(*panels), "Each ε beside no noise, which is dashed.") if panels else _NOTHING

    def distributions(self) -> Markup:
        sides = ("before", "after")
        rows = [row | {"side": side, "share": row[side]} for row in self._tables["distributions"] for side in sides]
        bars = _chart(rows, width=170, height=110).mark_bar()
        bars = bars.encode(
            x=_names("band", alt.X),
            xOffset=alt.XOffset("side:N", sort=sides),
            y=_axis("share", None, "~%", alt.Y, scale=alt.Scale()),
            color=alt.Color("side:N", title=None, sort=sides, legend=alt.Legend(orient="top")),
        )
        order = [row["candidate"] for row in self._tables["sweep"]]
        panels = bars.facet(alt.Facet("candidate:N", title=None, sort=order), columns=4)
        return svg(panels, "The subgroup's distribution before and after noise.") if rows else _NOTHING

    def beeswarm(self) -> Markup:
        # The golden ratio spreads the dots evenly over their strip.
        rows = [row | {"spread": at * 0.618 % 1} for at, row in enumerate(self._tables["beeswarm"])]
        levels = alt.Scale(domain=["low", "middle", "high", "category or blank"], range=[*_LEVELS, "#9aa3ad"])
        dots = _chart(rows, width=520, height=alt.Step(30)).mark_circle(size=14, opacity=0.7)
        dots = dots.encode(
            x=alt.X("shap:Q", title="SHAP value: how far it moves the prediction"),
            y=_names("column"),
            yOffset=alt.YOffset("spread:Q", scale=alt.Scale(domain=[-0.3, 1.3])),
            color=alt.Color("level:N", title="The row's value", scale=levels),
        )
        return svg(dots + _line_at(x=0), "On the original: one dot for each of some test rows.") if rows else _NOTHING

    def meeting_k(self) -> Markup:
        if not self._design or not self._design.classes:
            return _NOTHING
        rows, k = self._plotted, self._found.k
        points = _chart(rows, width=620, height=220).mark_point(filled=True, size=60)
        points = points.encode(
            x=_axis("share_meeting_k", f"Share of the input's rows that are shared in a class of {k:,} or more", "~%"),
            y=_axis("accuracy", f"Accuracy, {MODEL_NAMES[self._design.lead_model]}", "~%", alt.Y),
            color=self._by_method(rows),
        )
        words = "Rows that meet k, against accuracy. The dashed line always guesses the commonest outcome."
        return svg(points + _line_at(y=self._design.baseline_accuracy or 0), words)

    def drops(self) -> Markup:
        if not self._design:
            return _NOTHING
        main = (ORIGINAL, self._design.lead_model, self._measure)
        methods = {row["candidate"]: row["method"] for row in self._plotted}
        rows = [
            row | {"method": methods[row["second"]], "p_text": f"p {p_value(row['p_holm'])}"}
            for row in self._tables["differences"]
            if (row["first"], row["model"], row["measure"]) == main
        ]
        base = _chart(rows, width=560, height=alt.Step(15)).encode(y=_names("second"))
        colour = self._by_method(rows).legend(None)
        layers = (
            base.mark_rule().encode(x=_axis("low", f"Change in {self._title}"), x2="high:Q", color=colour),
            base.mark_point(filled=True, opacity=1).encode(x="change:Q", color=colour),
            base.mark_text(align="left", color=_GREY, fontSize=10).encode(x=alt.value(568), text="p_text:N"),
            _line_at(x=0),
        )
        words = (
            "Each setting beside the original, with its 95% interval. p has Holm's correction; the interval has not."
        )
        return svg(alt.layer(*layers), words) if rows else _NOTHING

    def _bands(self, names: Iterable[str]) -> list[Row]:
        wanted = set(names)
        rows = (row for row in self._tables["subgroups"] if row["candidate"] in wanted)
        return [row | {"name": f"{row['column']} {row['band']}"} for row in rows]

    def vulnerable(self) -> Markup:
        risk = self._found.candidates[0].risk
        sides = {"everyone": ("rows", risk.rows), "the vulnerable": ("at_risk_before", risk.at_risk["0.1"])}
        bands = [row for row in self._bands([ORIGINAL]) if row["column"] != VULNERABLE]
        if not bands or not any(row["column"] == VULNERABLE for row in self._bands([ORIGINAL])):
            return _NOTHING
        rows = [
            {"name": row["name"], "of": side, "share": row[field] / total}
            for row in bands
            for side, (field, total) in sides.items()
        ]
        bars = _chart(rows, width=520, height=alt.Step(7)).mark_bar()
        bars = bars.encode(
            x=_axis("share", "Share of rows", "~%", scale=alt.Scale()),
            y=_names("name"),
            yOffset="of:N",
            color=alt.Color("of:N", title=None, legend=alt.Legend(orient="top")),
        )
        return svg(bars, "Who the vulnerable are: those with a risk above 10%, beside everyone.")

    def decrease(self) -> Markup:
        lowest = {row["method"]: row["candidate"] for row in reversed(self._releases) if row["k"]}
        rows = [row for row in self._bands(lowest.values()) if row["decrease_percent"] is not None]
        cells = _chart(rows, width=alt.Step(74), height=alt.Step(16)).encode(
            x=alt.X("candidate:N", title=None, sort=None, axis=alt.Axis(orient="top", labelAngle=-20)), y=_names("name")
        )
        scale = alt.Scale(domain=[0, 100], range=["#f3f5f8", "#8fc3d6"], clamp=True)
        text = cells.mark_text(color=PALETTE[-1], fontSize=10).encode(text=alt.Text("decrease_percent:Q", format=".0f"))
        grid = cells.mark_rect().encode(color=alt.Color("decrease_percent:Q", scale=scale, legend=None)) + text
        words = "Per cent decrease in the rows with a risk above 10%, for each method at its lowest k."
        return svg(grid, words) if rows else _NOTHING

    def burdens(self) -> Markup:
        rows = self._bands(self._pair[1:])
        base = _chart(rows, width=280, height=alt.Step(16))
        loss = _axis("share_lost", "Loss", "~%", scale=alt.Scale())
        order, lost = alt.Scale(domain=[row["name"] for row in rows]), any(row["share_lost"] for row in rows)
        panels = [base.mark_bar().encode(x=loss, y=_names("name").scale(order))] if lost else []
        if any(row["change"] is not None for row in rows):
            base = base.encode(y=_names("name").scale(order).axis(None) if panels else _names("name").scale(order))
            span = base.mark_rule(color=PALETTE[0]).encode(x=_axis("low", f"Change in {self._title}"), x2="high:Q")
            panels.append(span + base.mark_point(filled=True, opacity=1).encode(x="change:Q") + _line_at(x=0))
        words = f"What each subgroup pays under {self._pair[-1]}. One with too few outcomes to score has no interval."
        return svg(alt.hconcat(*panels), words) if panels else _NOTHING

    def roc(self) -> Markup:
        rows = [row | {"model": MODEL_NAMES[row["model"]]} for row in self._of_pair("roc")]
        lines = _chart(rows, width=190, height=170).mark_line(strokeWidth=1.5)
        lines = lines.encode(
            x=alt.X("false_positive_rate:Q", title="False positive rate"),
            y=alt.Y("true_positive_rate:Q", title="True positive rate"),
            color=self._by_candidate(),
        )
        panels = lines.facet(alt.Facet("model:N", title=None, sort=None), columns=3)
        return svg(panels, "ROC curves, averaged over the splits.") if rows else _NOTHING

    def effects(self, table: str, title: str) -> Markup:
        rows = [row for row in self._of_pair(table) if row["estimate"] is not None]
        ratios = table == "hazard_ratios" or bool(self._design and self._design.classes)
        base = _chart(rows, width=520, height=alt.Step(10))
        base = base.encode(y=_names("term"), yOffset=alt.YOffset("candidate:N", sort=None), color=self._by_candidate())
        x = _axis("low", title, scale=alt.Scale(type="log", nice=False, padding=12) if ratios else _FREE)
        forest = base.mark_rule().encode(x=x, x2="high:Q") + base.mark_point(filled=True).encode(x="estimate:Q")
        words = f"{title}s with 95% intervals, each adjusted for the others. A number's is for one standard deviation."
        return svg(forest + _line_at(x=int(ratios)), words) if rows else _NOTHING

    def survival(self) -> Markup:
        curves = self._found.candidate(self._pair[-1]).conclusions.survival
        if not curves:
            return _NOTHING
        column = max(curves, key=lambda curve: curve.widest_gap).column
        lines = _chart((row for row in self._of_pair("survival") if row["column"] == column), width=560, height=260)
        lines = lines.mark_line(strokeWidth=1.5).encode(
            x=alt.X("time:Q", title="Time"),
            y=alt.Y("survival:Q", title="Share without the outcome"),
            color=alt.Color("band:N", title=None, sort=None),
            strokeDash=alt.StrokeDash("candidate:N", title=None, sort=["original"]),
        )
        return svg(lines, f"Kaplan-Meier curves by {column}, the column whose curves moved most.")

    def importance(self) -> Markup:
        first = list(self._found.candidates[0].importance)[:_FEATURES]
        rows = [row for row in self._of_pair("importance") if row["column"] in first]
        if not self._design or not rows:
            return _NOTHING
        bars = _chart(rows, width=520, height=alt.Step(8)).mark_bar()
        bars = bars.encode(
            x=alt.X("importance:Q", title=f"Importance to the {MODEL_NAMES[self._design.lead_model]}"),
            y=_names("column"),
            yOffset=alt.YOffset("candidate:N", sort=None),
            color=self._by_candidate(),
        )
        return svg(bars, f"The original's leading columns, by {self._design.importance_by}.")
