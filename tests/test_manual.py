"""The manual's examples run, what it points to exists, and its reference is the code's. mkdocs checks its links."""

import re
import runpy
import tomllib

import pytest

from cohortveil import Spec
from cohortveil.spec.thresholds import PRESETS

from helpers.manual import DOCS, blocks, follow
from helpers.support import ROOT

PAGES = sorted(path.relative_to(DOCS).as_posix() for path in DOCS.rglob("*.md"))
GUIDE = [f"guide/{name}.md" for name in ("tutorial", "one-table", "extract", "refresh", "attacker", "report")]


def test_the_reference_is_up_to_date():
    for path, text in runpy.run_path(str(DOCS / "generate.py"))["generate"]().items():
        assert path.read_text("utf-8") == text, "Run docs/generate.py."


@pytest.mark.parametrize("page", ["evidence/papers.md", "architecture.md"])
def test_every_module_that_is_named_exists(page):
    paths = re.findall(r"`((?!tests/)\w+/[a-z_/]+\.py)`", (DOCS / page).read_text("utf-8"))
    assert len(paths) > 15
    assert [path for path in paths if not (ROOT / "src/cohortveil" / path).is_file()] == []


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"])
def test_links_from_outside_the_site_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", (ROOT / name).read_text("utf-8")):
        assert (ROOT / file).exists()
        headings = re.findall(r"^#+ (.*)", (ROOT / file).read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_presets_are_those_of_the_manual():
    listed = re.findall(r"\| `(\w+)` \| (\d+) \|", (DOCS / "guide/attacker.md").read_text("utf-8"))
    assert dict(listed) == {name: str(preset.k) for name, preset in PRESETS.items()}


def test_every_example_of_a_spec_is_one():
    examples = [body for page in PAGES for language, body in blocks(page) if language == "toml"]
    assert len(examples) > 10
    for body in examples:
        assert Spec.from_dict({"roles": {"quasi": ["*"]}} | tomllib.loads(body))


def test_the_python_example_runs(capsys):
    exec(blocks("explanation/workbench.md")[0][1], {})
    assert float(capsys.readouterr().out) > 0.4


@pytest.mark.slow
def test_the_guide_runs_in_order_and_prints_what_it_says(cli):
    def run(*arguments):
        done = cli(*arguments)
        assert done.status == 0, done.err
        return done.out

    for page in (*GUIDE, "explanation/differential-privacy.md"):
        follow(page, run)
