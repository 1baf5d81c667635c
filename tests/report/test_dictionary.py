"""Names, labels and free text are shown as they were typed."""

import numpy as np
import polars as pl
import pyreadstat
from markdown_it import MarkdownIt

import cohortveil

PIECES = [
    *"_ __ * ~ ~~ ` `` \\ | # ! [ ] ( ) < > & ; : $ . @ - = a b 1 é".split(),  # noqa: SIM905
    *(" ", "&amp;", "&#35;", "<b>", "<!--", "](x)", "[^1]", "www.", "http://", "example.org", ":x:"),
]


def shown(path):
    """The text of each cell and paragraph. Anything that is rendered as more than text fails."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(path.read_text("utf-8"))
    lines = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for line in lines for part in line} <= {"text", "code_inline", "softbreak"}
    assert [token.tag for token in tokens if token.type == "heading_open"] == ["h1"]
    return ["".join(part.content or "\n" for part in line) for line in lines]


def typed(rng, count):
    return sorted({" ".join(f"{''.join(rng.choice(PIECES, 5))}{at}".split()) for at in range(count)})


def test_any_name_and_purpose_is_shown_as_typed(tmp_path):
    names = [*typed(np.random.default_rng(0), 40), "_x_", "~~y~~", "![a](b.png)", "a\\|b", "x@y.org|`", "end\\"]
    spec = {
        "roles": {"quasi": ["age"], "keep": names},
        "privacy": {"k": 1},
        "release": {"purpose": "one\n# two\n===\n\n    __three__ &lt;"},
    }
    frame = pl.DataFrame(dict.fromkeys(["age", *names], (1, 1)))
    cohortveil.release(frame, spec, tmp_path / "out", report=False)
    texts = shown(tmp_path / "out/share/dictionary.md")
    assert set(names) <= set(texts)
    assert "Purpose: one # two === __three__ &lt;" in "\n".join(texts).splitlines()


def test_labels_are_shown_as_typed_and_an_address_is_no_link(tmp_path):
    labels = {1: "*mild* &gt; _none_", 2: "[severe](x) | ~worse~"}
    frame = pl.DataFrame({"birth_weight": [1.0] * 22, "grade": [1.0, 2.0] * 11})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels={"grade": labels})
    spec = {"roles": {"quasi": ["birth_weight"], "keep": ["grade"]}, "privacy": {"k": 2}}
    purpose = {"release": {"purpose": "Ask me@example.org or www.example.org"}}
    cohortveil.release(tmp_path / "a.sav", spec | purpose, tmp_path / "out", report=False)
    path = tmp_path / "out/share/dictionary.md"
    assert set(labels.values()) <= set(shown(path))
    assert "Ask `me@example.org` or `www.example.org`" in path.read_text(
        "utf-8"
    ) and "| birth_weight |" in path.read_text("utf-8")
