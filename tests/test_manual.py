"""The manual's examples run, and what it points to exists."""

import gzip
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from cohortveil import Spec
from cohortveil.spec.thresholds import PRESETS

from helpers.support import ROOT, read_rows

PAGES = ["tutorial", "choosing", "threat-model", "papers", "arx-sdcmicro", "report", "notebooks", "figures"]
PAGES += ["linked", "time", "series", "sources", "standards", "init"]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(name):
    return re.findall(r"```(\w+)\n(.*?)```", page(name), re.DOTALL)


def test_every_path_in_the_map_of_the_papers_exists():
    paths = re.findall(r"`([\w/]+\.py)`", page("papers"))
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / "src/cohortveil" / path).is_file()] == []


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for other, anchor in re.findall(r"\]\((?:([\w-]+)\.md)?(?:#([\w-]+))?\)", page(name)):
        headings = re.findall(r"^#+ (.*)", page(other or name), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_presets_are_those_of_the_manual():
    assert dict(re.findall(r"\| `(\w+)` \| (\d+) \|", page("choosing"))) == {n: str(p.k) for n, p in PRESETS.items()}
    assert Spec.from_dict({"roles": {}, **tomllib.loads(blocks("choosing")[0][1])}).privacy.k == 5


def test_the_pipeline_example_runs(capsys):
    exec(blocks("notebooks")[0][1], {})
    assert float(capsys.readouterr().out) > 0.4


@pytest.mark.slow
def test_the_tutorial_runs_and_prints_what_it_says(cli, public):
    Path("support2.csv").write_bytes(gzip.decompress(public("support2/support2.csv.gz").read_bytes()))
    spec, printed = Path("spec.toml"), ""
    for language, body in blocks("tutorial"):
        if language == "toml" and not spec.exists():
            spec.write_text(body)
        elif language == "toml":
            for line in body.splitlines():
                spec.write_text(re.sub(rf"^{line.split()[0]} = .*", line, spec.read_text("utf-8"), flags=re.MULTILINE))
        elif language == "sh":
            results = [cli(*shlex.split(line)[1:]) for line in body.splitlines()]
            assert [result.status for result in results] == [0] * len(results)
            printed = "".join(result.out for result in results)
        else:
            assert [line for line in body.splitlines() if line not in printed] == []
    assert "covers the shared files" in printed


@pytest.mark.parametrize(
    ("name", "folder", "person", "parent", "child"),
    [
        (
            "linked",
            "mimic_demo",
            "subject_id",
            ("admissions", "subject_id", "hadm_id"),
            ("diagnoses", "subject_id", "hadm_id"),
        ),
        ("time", "synthea", "Id", ("encounters", "PATIENT", "Id"), ("conditions", "PATIENT", "ENCOUNTER")),
    ],
)
def test_the_linked_examples_release_and_still_join(cli, public, tmp_path, name, folder, person, parent, child):
    shutil.copytree(public(folder), tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    (_, spec), (_, command) = blocks(name)[:2]
    Path("spec.toml").write_text(spec)
    done = cli(*shlex.split(command)[1:])
    assert done.status == 0, done.err
    parents, children = (
        {(row[who], row[key]) for row in read_rows(f"release/share/{table}.csv")} for table, who, key in (parent, child)
    )
    assert len(children) > 90
    assert children <= parents
    assert {who for who, _ in parents} <= {row[person] for row in read_rows("release/share/data.csv")}
    assert cli("verify", "release").status == 0
