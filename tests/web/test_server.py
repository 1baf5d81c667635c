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
from cohortveil import Spec
from cohortveil.comparison.frontier import find_frontier
from cohortveil.jobs import demo
from cohortveil.web import preview
from cohortveil.web.curve import list_curve
from cohortveil.web.editing import with_method, with_role, with_values
from cohortveil.web.names import list_companions
from cohortveil.web.workspace import MOST_UPLOAD

from helpers.support import cohort, cohort_spec, read_rows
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
    for name in ("../x.csv", "/x.csv", "a\\b.csv", "C:x.csv", "..", "", ".spec", "nul.csv", "a\0b", "x" * 300):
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
        assert "only files that you give it" in served.post("set", changes=[[keys, name]])["error"]
    assert served.state()["spec"] == before


def test_no_consent_file_names_a_file_outside_the_workspace(server):
    example = Path(cohortveil.__file__).parent / "consent/example"
    files = {name: (example / name).read_text() for name in ("cohort.csv", "incidence.csv")}
    text = (example / "consent.toml").read_text() + (example / "extension.toml").read_text()
    assert server.run("consent", {"c.toml": text, **files}, file="c.toml")["results"]["consent"]["extension"]
    assert b"Example cancer registry" in server.get("page/patient").body
    for name in files:
        outside = text.replace(f'"{name}"', json.dumps(str(example / name)))
        state = server.run("consent", {"c.toml": outside, **files}, file="c.toml")
        assert "only files that you give it" in state["problems"]["consent"]


def test_a_bad_file_gives_the_command_lines_message_and_keeps_the_work(served, cli):
    before = served.run("release")
    Path("visits.csv").write_text(bad := "age,sex\n41,F\n52,M,extra\n63,F\n")
    Path("spec.toml").write_text("[roles\n")
    served.run("open", {"visits.csv": bad})
    served.run("load", {"spec.toml": "[roles\n"}, spec="spec.toml")
    after = served.run("save-hierarchy", {"sex.csv": "F;*\n"}, column="sex")
    assert after["problems"]["open"] == cli("init", "visits.csv").err.strip()
    assert after["problems"]["load"] == cli("assess", "visits.csv", "--spec", "spec.toml").err.strip()
    assert "sex.csv lacks this value" in after["problems"]["save-hierarchy"]
    assert after | {"problems": {}} == before
    assert served.run("assess")["results"]["assess"]["rows"] == TABLE.count("\n") - 1


def test_the_downloads_are_apart_and_the_spec_repeats_the_release(served, cli, tmp_path):
    lines = [[code, "east;" + code[0], "*"] for code in demo.make_visits(150)["postcode"].unique()]
    served.run("save-hierarchy", column="postcode", lines=lines)
    served.post("method", name="lattice")
    made = served.run("release")["results"]["release"]
    assert served.unzip("share", "web") == ["share/data.csv", "share/dictionary.md"]
    for part in ("evidence", "private"):
        assert {name.split("/")[0] for name in served.unzip(part, "web")} == {part}
    assert cli("verify", "web").status == 0

    assert len(served.unzip("spec", tmp_path)) == 2
    Path("visits.csv").write_text(TABLE)
    again = cli("release", "visits.csv", "--spec", "spec.toml", "--out", "again", "--json").json
    assert again["loss"] == made["loss"] and again["after"]["classes"] == made["after"]["classes"]
    ours, theirs = (pl.read_csv(Path(name, "share/data.csv")).drop("patient_id") for name in ("web", "again"))
    assert ours.sort(pl.all()).equals(theirs.sort(pl.all()))  # Each release has pseudonyms of its own.


def test_keeping_the_facts_ends_the_pseudonym_and_leaves_the_dates_moved():
    spec = Spec.from_dict(tomllib.loads(cohortveil.init(demo.make_visits(150)).toml))
    kept = with_role(spec, spec.roles.facts, "keep")
    assert [spec.columns["patient_id"].action, kept.columns["patient_id"].action] == ["pseudonymize", None]
    assert kept.columns["admitted"].action == "days"
    assert with_role(kept, ["admitted"], "keep").columns["admitted"].action is None


def test_an_undecided_column_is_released_only_by_name(served, tmp_path):
    def released():
        assert not served.run("release")["problems"]
        served.unzip("share", tmp_path)
        return read_rows(tmp_path / "share/data.csv")[0]

    serials = demo.make_visits(150).drop("birth_date").with_columns(pl.col("admitted").cast(int) + 25_569)
    assert served.run("open", {"visits.csv": serials.write_csv()})["undecided"] == ["admitted"]
    assert "admitted" not in released()
    served.run("open", {"visits.csv": TABLE})
    served.run("load", {"s.toml": f"{ROLES}[privacy]\nk = 3"}, spec="s.toml")
    assert "admitted" not in released()
    assert served.post("role", columns=["admitted"], role="keep")["undecided"] == ["postcode"]
    assert "admitted" in released()
    state = served.post("role", columns=["admitted"], role="keep", action="days")
    assert state["spec"]["columns"]["admitted"]["action"] == "days" and "admitted" in released()


@pytest.mark.parametrize("role", ["keep", "sensitive"])
def test_no_pattern_releases_a_doubtful_column(served, tmp_path, role):
    spec = f'[roles]\nquasi = ["sex"]\n{role} = ["*"]\n[privacy]\nk = 3'
    undecided = served.run("load", {"s.toml": spec}, spec="s.toml")["undecided"]
    assert undecided == ["visit_id", "patient_id", "name", "phone", "postcode", "admitted"]
    served.run("release")
    served.unzip("share", tmp_path)
    assert not set(undecided) & set(read_rows(tmp_path / "share/data.csv")[0])


def test_a_pattern_keeps_a_column_that_has_an_action(served):
    state = served.run("load", {"s.toml": f'{ROLES}[columns.admitted]\naction = "shift"'}, spec="s.toml")
    assert dict(state["roles"])["admitted"] == "keep" and state["undecided"] == ["postcode"]


def test_a_release_outlives_a_file_that_is_no_spec_and_a_change_to_the_comparison(served):
    before = served.run("release")
    after = served.run("load", {"spec.zip": "PK"})
    assert "None of these files is a spec" in after["problems"]["load"] and after | {"problems": {}} == before
    assert served.post("set", changes=[[["compare", "k"], [5]]])["results"] == before["results"]
    assert served.get("download/share").status == 200
    assert "release" not in served.post("set", changes=[[["release", "purpose"], "Audit"]])["results"]


def test_old_figures_go_when_the_spec_changes(served):
    for kind in ("assess", "preview", "release"):
        assert kind in served.run(kind)["results"]
    assert served.post("set", changes=[[["privacy", "k"], 0]])["error"] and served.get("download/share").status == 200
    assert served.post("set", changes=[[["privacy", "k"], 12]])["results"].keys() <= {"consent"}
    assert served.get("download/share").status == served.get("page/report").status == 404
    assert not list(served.temporary.rglob("data.csv"))

    served.post("start/preview")
    served.post("set", changes=[[["privacy", "k"], 13]])
    until(lambda: not served.state()["job"])
    assert "preview" not in served.state()["results"]


@pytest.mark.slow
def test_cancel_ends_the_process_and_leaves_nothing(served):
    def workers():
        return Path(f"/proc/{served.process.pid}/task/{served.process.pid}/children").read_text().split()

    if not Path("/proc/self/task").exists():
        pytest.skip("this system does not list processes in /proc")
    served.post("set", changes=[[["task"], {"target": "readmitted"}]])
    (working,), before = workers(), set(served.temporary.glob("*/*"))
    served.post("start/compare")
    until(lambda: served.state()["job"]["progress"][0] != "Starting")
    assert "under way" in served.post("set", changes=[[["privacy", "k"], 5]])["error"]
    state = served.post("cancel")
    assert state["job"] is None and "Cancelled" in state["problems"]["compare"]
    assert working not in workers() and set(served.temporary.glob("*/*")) == before
    assert "assess" in served.run("assess")["results"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
@pytest.mark.slow
def test_every_copy_goes_on_exit(tmp_path, name):
    with serving(tmp_path / "temporary") as served:
        served.upload("visits.csv", TABLE.encode())
        assert next(served.temporary.rglob("visits.csv")).parent.parent.stat().st_mode & 0o077 == 0
        served.process.send_signal(getattr(signal, name))
        assert served.process.wait(PATIENCE) == (-signal.SIGKILL if name == "SIGKILL" else 0)
        until(lambda: not list(served.temporary.iterdir()))


def test_a_port_that_cannot_be_used_is_bad_input(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], 70_000):
            found = cli("serve", "--no-browser", "--port", port)
            assert found.status == 2 and f"port {port}: cannot be used" in found.err


def test_a_preview_says_when_it_is_of_a_sample(monkeypatch):
    data, spec = cohort(0, rows=600), Spec.from_dict(cohort_spec({}))
    monkeypatch.setattr(preview, "SAMPLE_ROWS", 150)
    previews = preview.Previews(data, spec)
    estimate, whole = previews.of(spec), previews.of(spec, whole=True)
    assert 100 < estimate.sample_rows == estimate.summary.after.rows < 200
    assert estimate.rows == whole.summary.before.rows == 600
    assert whole.sample_rows is None and whole.summary.loss == cohortveil.anonymize(data, spec).loss
    beyond_the_sample = previews.of(with_values(spec, [(("privacy", "k"), 200)]))
    assert beyond_the_sample.sample_rows is None and beyond_the_sample.summary.after.k >= 200


@pytest.mark.slow
def test_the_frontier_is_the_candidates_that_none_beats():
    spec = cohort_spec({}) | {"compare": {"methods": ["cluster", "lattice", "cell-suppression"], "k": [3, 6, 9]}}
    every = cohortveil.compare(cohort(0, rows=200), spec).candidates
    ranked = sorted(
        (round(each.loss, 9), round(each.risk.average_risk, 9), each.name) for each in every if each.data == "FA"
    )
    steps = [next(p[:2] for p in ranked if p[1] == low) for low in accumulate((p[1] for p in ranked), min)]
    assert find_frontier(every) == {p[2] for p in ranked if p[:2] in steps} < {p[2] for p in ranked}


def test_a_column_that_is_left_out_takes_no_action_with_it():
    values = cohort_spec({"allow_linked_rows": True}) | {"columns": {"who": {"action": "code"}, "age": {"weight": 2}}}
    spec = with_role(with_role(Spec.from_dict(values), ["row"], "person"), ["age"], "identifier")
    assert list(cohortveil.anonymize(cohort(0), spec).data.columns) == ["dose", "sex", "place", "dx", "flag", "cost"]


def test_another_method_names_the_rules_that_it_drops():
    spec, dropped = with_method(Spec.from_dict(cohort_spec({"l": 2, "l_kind": "entropy"}, permute=True)), "synthetic")
    assert dropped == ["k", "l", "permute"] and spec.privacy.rules == ("epsilon", "max_rows_per_person")


def test_a_fact_may_be_sensitive_too_and_knows_goes_with_the_last_one():
    given = {"roles": {"quasi": ["age"], "facts": ["dx"]}, "columns": {"dx": {"weight": 2}}}
    spec = with_role(Spec.from_dict(given | {"privacy": {"k": 5, "knows": 2}}), ["dx"], "sensitive", also_fact=True)
    assert (spec.roles.facts, spec.roles.sensitive, spec.knows, spec.column("dx").weight) == (("dx",), ("dx",), 2, 2)
    with pytest.raises(cohortveil.BadInput, match="cannot protect facts"):
        with_method(spec, "mdav")
    assert with_method(with_role(spec, ["dx"], "sensitive"), "mdav")[0].privacy.rules == ("k",)


def test_the_curve_hides_a_count_of_a_few():
    data = pl.DataFrame({"age": [40] * 300, "dx": ["flu"] * 297 + ["rare"] * 3})
    found = cohortveil.anonymize(data, {"roles": {"quasi": ["age"], "facts": ["dx"]}, "privacy": {"k": 11}}).summary
    assert [side["count"] for side in list_curve(found.before, found.after)[1]] == ["fewer than 11", "0"]


def test_a_preset_goes_with_its_k():
    given = Spec.from_dict({"roles": {"quasi": ["age"]}, "privacy": {"preset": "public"}})
    spec, dropped = with_method(given, "laplace")
    assert dropped == ["k"] and spec.privacy.rules == ("epsilon",)


def test_no_linked_table_names_a_dictionary_outside_the_workspace(tmp_path):
    linked = {"file": "stays.csv", "roles": {"keep": ["*"]}, "input": {"dictionary": str(tmp_path / "outside.csv")}}
    spec = cohortveil.Spec.from_dict({"roles": {"person": "id", "quasi": ["age"]}, "tables": {"stays": linked}})
    with pytest.raises(cohortveil.BadInput, match="only files that you give it"):
        list_companions(spec)
