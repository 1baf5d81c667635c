"""The workbench's server, as its page and as a stranger would call it."""

import json
import signal
import socket
import tomllib
from itertools import accumulate
from pathlib import Path

import polars as pl
import pytest

import cohortveil
from cohortveil.comparison.frontier import find_frontier
from cohortveil.jobs import demo
from cohortveil.jobs.release import draft_in_memory
from cohortveil.releases.summarize import summarize
from cohortveil.web.figures import list_curve, list_losses
from cohortveil.web.names import list_companions
from cohortveil.web.workspace import MOST_UPLOAD

from helpers.support import cohort, cohort_spec, read_rows
from helpers.systems import is_private, not_on_windows
from helpers.workbench import PATIENCE, serving, until

TABLE = demo.make_visits(150).drop("birth_date").write_csv()
ROLES = '[roles]\nperson = "patient_id"\nidentifier = ["visit_id", "name", "phone"]\nquasi = ["sex"]\nkeep = ["*"]\n'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("web") / "temporary") as served:
        yield served


@pytest.fixture
def served(server):
    assert not server.run("open", {"visits.csv": TABLE})["problems"]
    return server


def undecided_in(state):
    return [column["name"] for column in state["data"]["tables"][0]["columns"] if column["undecided"]]


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", ""), ("GET", "main.js"), ("GET", "state"), ("GET", "download/share"), ("POST", "cancel")],
)
def test_no_token_a_foreign_host_and_a_foreign_origin_are_refused(server, method, path):
    right, own = f"/{server.token}/{path}", f"127.0.0.1:{server.port}"
    assert server.request(method, right, headers={"Origin": f"http://{own}"}).status in (200, 404)
    for wrong in (f"/{path}", f"/{server.token[:-1]}/{path}", f"/{path}?token=wrong", f"/%C3%A9/{path}"):
        assert server.request(method, wrong).status == 403
    for host in ("example.org", f"example.org:{server.port}", f"{own}.example.org", "127.0.0.1:1", ""):
        assert server.request(method, right, headers={"Host": host}).status == 403
    for origin in ("http://example.org", "null", "http://127.0.0.1:1", f"https://{own}", ""):
        assert server.request(method, right, headers={"Origin": origin}).status == 403


def test_the_link_leads_to_a_page_that_may_load_nothing_from_outside(server):
    assert server.url.startswith("http://127.0.0.1:")
    page = server.request("GET", server.request("GET", f"/?token={server.token}").getheader("Location"))
    policy = page.getheader("Content-Security-Policy")
    assert b"<main>" in page.body and "default-src 'none'" in policy and "unsafe" not in policy
    assert server.get("../routes.py").status == server.get("%2e%2e/routes.py").status == 404


def test_uploads_are_limited_and_named_plainly(server):
    for name in (
        "../x.csv",
        "a/../../x.csv",
        "/x.csv",
        "a\\b.csv",
        "C:x.csv",
        "..",
        "",
        ".spec",
        "nul.csv",
        "a\0b",
        "x" * 300,
    ):
        assert server.upload(name, b"a").status == 400
    assert server.upload("big.csv", b"", {"Content-Length": str(MOST_UPLOAD + 1)}).status == 413
    assert server.upload("endless.csv", b"0\r\n\r\n", {"Transfer-Encoding": "chunked"}).status == 400


@pytest.mark.parametrize(
    "keys",
    [
        ("columns", "sex", "hierarchy"),
        ("input", "dictionary"),
        ("privacy", "key_file"),
        ("population", "table"),
        ("consent", "exclude"),
    ],
)
def test_no_spec_names_a_file_outside_the_workspace(served, tmp_path, keys):
    (outside := tmp_path / "sex.csv").write_text("F;*\nM;*\n")
    before = served.state()["spec"]
    for name in (str(outside), f"../../../../../../../..{outside}", ".."):
        spec = f"{ROLES}[{'.'.join(keys[:-1])}]\n{keys[-1]} = {json.dumps(name)}\n"
        assert "only files that you give it" in served.run("load", {"s.toml": spec}, spec="s.toml")["problems"]["load"]
        assert "only files that you give it" in served.post("set", keys=keys, value=name)["error"]
    assert served.state()["spec"] == before


def test_no_consent_file_names_a_file_outside_the_workspace(server):
    example = Path(cohortveil.__file__).parent / "consent/example"
    files = {name: (example / name).read_text("utf-8") for name in ("cohort.csv", "incidence.csv")}
    text = (example / "consent.toml").read_text("utf-8") + (example / "extension.toml").read_text("utf-8")
    assert server.run("consent", {"c.toml": text, **files}, file="c.toml")["results"]["consent"]["extension"]
    assert b"Example cancer registry" in server.get("page/patient").body
    for name in files:
        outside = text.replace(f'"{name}"', json.dumps(str(example / name)))
        state = server.run("consent", {"c.toml": outside, **files}, file="c.toml")
        assert "only files that you give it" in state["problems"]["consent"]


@pytest.mark.parametrize("role", ["keep", "sensitive"])
def test_no_pattern_releases_a_doubtful_column(served, tmp_path, role):
    spec = f'[roles]\nquasi = ["sex"]\n{role} = ["*"]\n[privacy]\nk = 3'
    undecided = undecided_in(served.run("load", {"s.toml": spec}, spec="s.toml"))
    assert undecided == ["visit_id", "patient_id", "name", "phone", "postcode", "admitted"]
    served.run("release")
    served.unzip("share", tmp_path)
    assert not set(undecided) & set(read_rows(tmp_path / "share/data.csv")[0])


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
@not_on_windows("Windows cannot send a process these signals")
@pytest.mark.slow
def test_every_copy_goes_on_exit(tmp_path, name):
    with serving(tmp_path / "temporary") as served:
        served.upload("visits.csv", TABLE.encode())
        assert is_private(next(served.temporary.rglob("visits.csv")).parent.parent)
        served.process.send_signal(getattr(signal, name))
        assert served.process.wait(PATIENCE) == (-signal.SIGKILL if name == "SIGKILL" else 0)
        until(lambda: not list(served.temporary.iterdir()))


def test_a_port_that_cannot_be_used_is_bad_input(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70_000):
            found = cli("serve", "--no-browser", "--port", port)
            assert found.status == 2 and f"port {port}: cannot be used" in found.err


@pytest.mark.slow
def test_the_frontier_is_the_candidates_that_none_beats():
    spec = cohort_spec({}) | {"compare": {"methods": ["cluster", "lattice", "cell-suppression"], "k": [3, 6, 9]}}
    every = cohortveil.compare(cohort(0, rows=200), spec).candidates
    ranked = sorted(
        (round(each.loss, 9), round(each.risk.average_risk, 9), each.name) for each in every if each.data == "FA"
    )
    steps = [next(p[:2] for p in ranked if p[1] == low) for low in accumulate((p[1] for p in ranked), min)]
    assert find_frontier(every) == {p[2] for p in ranked if p[:2] in steps} < {p[2] for p in ranked}


def test_the_curve_hides_a_count_of_a_few():
    data = pl.DataFrame({"age": [40] * 300, "dx": ["flu"] * 297 + ["rare"] * 3})
    found = cohortveil.anonymize(data, {"roles": {"quasi": ["age"], "facts": ["dx"]}, "privacy": {"k": 11}}).summary
    assert [side["count"] for side in list_curve(found.before, found.after)[1]] == ["fewer than 11", "0"]


def test_no_linked_table_names_a_dictionary_outside_the_workspace(tmp_path):
    linked = {"file": "stays.csv", "roles": {"keep": ["*"]}, "input": {"dictionary": str(tmp_path / "outside.csv")}}
    spec = cohortveil.Spec.from_dict({"roles": {"person": "id", "quasi": ["age"]}, "tables": {"stays": linked}})
    with pytest.raises(cohortveil.BadInput, match="only files that you give it"):
        list_companions(spec)


def test_a_bad_file_is_located_as_on_the_command_line_and_keeps_the_work(served, cli):
    served.run("hierarchy", table="data", column="sex")
    before = served.run("release")
    Path("visits.csv").write_text(bad := "age,sex\n41,F\n52,M,extra\n63,F\n")
    served.run("open", {"visits.csv": bad})
    served.run("load", {"spec.toml": "[roles\n"}, spec="spec.toml")
    after = served.run("save-hierarchy", {"sex.csv": "F;*\n"})
    assert after["problems"]["open"].splitlines()[0] == cli("init", "visits.csv").err.splitlines()[0]
    assert after["problems"]["load"] == "spec.toml: cannot be read as a saved spec."
    assert "sex.csv lacks this value" in after["problems"]["save-hierarchy"]
    assert after | {"problems": {}} == before
    assert served.run("assess")["results"]["assess"]["people"] == 150


def test_the_downloads_are_apart_and_the_spec_repeats_the_release(served, cli, tmp_path):
    served.run("hierarchy", table="data", column="sex")
    served.post("edit", edit="add")
    served.post("edit", edit="label", line=0, level=1, text="any; sex")
    assert not served.run("save-hierarchy")["problems"]
    served.post("method", name="lattice")
    made = served.run("release")["results"]["release"]
    assert served.unzip("share", "sent") == ["share/data.csv", "share/dictionary.md"]
    served.unzip("release", "web")
    assert served.get("download/report").body == Path("web/evidence/report.html").read_bytes()
    assert cli("verify", "web").status == 0

    assert len(served.unzip("spec", tmp_path)) == 2
    Path("visits.csv").write_text(TABLE)
    assert cli("release", "visits.csv", "--spec", "spec.toml", "--out", "again", "--json").json["loss"] == made["loss"]
    ours, theirs = (pl.read_csv(tmp_path / name / "share/data.csv").drop("patient_id") for name in ("web", "again"))
    assert ours.sort(pl.all()).equals(theirs.sort(pl.all()))  # Each release has pseudonyms of its own.


def test_an_undecided_column_is_released_only_by_name(served, tmp_path):
    def released():
        assert not served.run("release")["problems"]
        served.unzip("share", tmp_path)
        return read_rows(tmp_path / "share/data.csv")[0]

    served.run("load", {"s.toml": f"{ROLES}[privacy]\nk = 3"}, spec="s.toml")
    assert "admitted" not in released()
    assert undecided_in(served.post("role", columns=["admitted"], role="keep")) == ["postcode"]
    assert "admitted" in released()


def test_a_column_that_a_spec_lacks_is_undecided_and_one_with_an_action_is_not(served):
    state = served.run("load", {"s.toml": f'{ROLES}[columns.admitted]\naction = "shift"'}, spec="s.toml")
    assert undecided_in(state) == ["postcode"]
    state = served.run("load", {"s.toml": '[roles]\nquasi = ["sex"]'}, spec="s.toml")
    assert set(undecided_in(state)) == set(TABLE.splitlines()[0].split(",")) - {"sex"}


def test_a_change_marks_the_results_that_it_bears_on_and_removes_none(served):
    def outdated_by(keys, value):
        results = served.post("set", keys=keys, value=value)["results"]
        return {kind for kind in ("assess", "preview", "release") if results[kind]["outdated"]}

    for kind in ("assess", "preview", "release"):
        served.run(kind)
    shared = served.get("download/report").body
    assert outdated_by(["compare", "k"], [5]) == set()
    assert outdated_by(["release", "purpose"], "Audit") == {"release"}
    assert outdated_by(["privacy", "k"], 500) == {"assess", "preview", "release"}
    assert served.run("release")["problems"] and served.get("download/report").body == shared
    assert outdated_by(["privacy", "k"], 11) == {"release"}
    assert outdated_by(["release", "purpose"], None) == set()


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (["privacy", "k"], 0),
        (["privacy", "k"], "many"),
        (["release", "review_by"], "2020-01-01"),
        (["input", "header_line"], 0),
    ],
)
def test_a_refused_value_gets_its_controls_words(served, keys, value):
    before = served.state()
    assert served.post("set", keys=keys, value=value) == {"error": before["controls"][keys[0]][keys[1]]["need"]}
    assert served.state() == before


@pytest.mark.slow
def test_an_earlier_release_is_continued_with_its_choices_and_pseudonyms(served, tmp_path):
    served.run("hierarchy", table="data", column="sex")
    served.post("edit", edit="add")
    served.run("save-hierarchy")
    served.post("set", keys=["privacy", "k"], value=5)
    served.run("release")
    served.unzip("share", tmp_path / "first")
    served.upload("march.zip", served.get("download/release").body)
    served.post("start/earlier", files=["march.zip"])
    assert until(lambda: served.state()["results"].get("earlier"))["number"] == 1
    served.run("open", {"june.csv": TABLE})
    assert served.run("continue")["spec"]["privacy"]["k"] == 5
    state = served.run("release")
    assert not state["problems"] and state["results"]["release"]["series"]["release"] == 2
    served.unzip("share", tmp_path / "second")
    first, second = (
        {row["patient_id"] for row in read_rows(tmp_path / name / "share/data.csv")} for name in ("first", "second")
    )
    assert first == second
    assert "is not a release" in served.run("earlier", {"note.txt": "Dear all"})["problems"]["earlier"]


@pytest.mark.slow
def test_cancelled_work_leaves_nothing(served):
    served.post("outcome", target="readmitted")
    served.run("assess")
    before = set(served.temporary.glob("*/[0-9]*"))
    served.post("start/compare")
    until(lambda: served.state()["job"]["progress"][0] != "Starting")
    assert "under way" in served.post("start/release")["error"]
    state = served.post("cancel")
    assert state["job"] is None and "Cancelled" in state["problems"]["compare"]
    assert set(served.temporary.glob("*/[0-9]*")) == before
    assert not served.run("preview")["results"]["preview"]["outdated"]


def test_a_corrected_hierarchy_under_its_old_name_outdates_the_figures(served):
    spec = f'{ROLES}[columns.sex]\nhierarchy = "h.csv"'
    served.run("load", {"s.toml": spec, "h.csv": "F;*\nM;*\n"}, spec="s.toml")
    assert not served.run("assess")["results"]["assess"]["outdated"]
    state = served.run("load", {"s.toml": spec, "h.csv": "F;a;*\nM;a;*\n"}, spec="s.toml")
    assert state["results"]["assess"]["outdated"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["omop", "sdtm", "synthea"])
def test_a_standards_folder_is_opened_and_released(server, public, name):
    files = {f"{name}/{file.name}": file for file in (public(name)).iterdir() if file.is_file()}
    for place, file in files.items():
        assert server.upload(place, file.read_bytes()).status == 200
    server.post("start/open", files=list(files))
    opened = until(lambda: (state := server.state())["job"] is None and state)
    assert not opened["problems"] and len(opened["data"]["tables"]) > 2
    server.post("set", keys=["privacy", "k"], value=3)
    state = server.run("release")
    assert not state["problems"] and len(state["results"]["release"]["tables"]) == len(opened["data"]["tables"])


def test_the_early_losses_are_those_of_the_summary():
    data = demo.make_visits(150)
    draft = draft_in_memory(data, cohortveil.Spec.from_dict(tomllib.loads(cohortveil.init(data).toml)), None)[0]
    measured = {c.name: (c.loss, c.bits, c.bits_kept) for c in summarize(draft)[0].columns if c.bits is not None}
    assert {c["name"]: (c["loss"], c["bits"], c["bits_kept"]) for c in list_losses(draft)} == measured != {}
