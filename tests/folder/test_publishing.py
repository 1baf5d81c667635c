"""A run is killed, or meets a full disk, at each step that it takes on the disk; and runs meet each other."""

import errno
import itertools
import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.attacks.register import read_register, registering
from cohortveil.folder.manifest import read_hashes
from cohortveil.folder.publishing import building, require_free
from cohortveil.folder.single_files import write_files
from cohortveil.folder.unfinished import recover
from cohortveil.jobs import attack as attacking
from cohortveil.jobs import release as releases
from cohortveil.jobs import sign as signing
from cohortveil.jobs.attack import record_attacks

from helpers.runs import DATA, REGISTER, entered, holder, litter, spec
from helpers.support import draft

STEPS = ("mkdir", "open", "fsync", "chmod", "rename", "replace", "unlink", "rmdir")


def release(recipient, **options):
    return cohortveil.release(DATA, spec(recipient), "out", force=True, **{"report": False} | options)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # No test here cuts the power.
    monkeypatch.setattr("cohortveil.attacks.register._attack_together", lambda *_: ())


def disk():
    """Every file's bytes, and None for every folder."""
    return {path.as_posix(): path.read_bytes() if path.is_file() else None for path in sorted(Path().rglob("*"))}


def restore(state):
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name, content in state.items():
        Path(name).mkdir() if content is None else Path(name).write_bytes(content)


@contextmanager
def before_each_step(action):
    def watched(name, step):
        def call(*arguments, **options):
            if name != "open" or arguments[1] & os.O_CREAT:
                action(name)
            return step(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in STEPS:
            patch.setattr(os, name, watched(name, getattr(os, name)))
        yield


def kills(work):
    """Leaves the disk, in turn, as a kill before each step of the work would."""
    states = []
    with before_each_step(lambda _: states.append(disk())):
        work()
    for state, _ in itertools.groupby([*states, disk()]):
        restore(state)
        yield state


def full_disks(work, lasting):
    """Runs the work with the disk full at each step in turn, and yields whether it said that it had succeeded."""
    start = disk()
    for failing in itertools.count():
        steps = []

        def fill(name, failing=failing, steps=steps):
            steps.extend([name] if name not in ("unlink", "rmdir", "chmod") else [])
            if steps[-1:] == [name] and (len(steps) > failing if lasting else len(steps) == failing + 1):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        try:
            with before_each_step(fill):
                work()
            yield True
        except BadInput as error:
            assert "No space left" in str(error)
            yield False
        if len(steps) <= failing:
            return
        restore(start)


@pytest.mark.parametrize("first", ["the folder", "the register"])
@pytest.mark.parametrize("earlier", [[], ["A"]])
def test_a_kill_during_a_release_loses_nothing_and_the_register_stays_true(earlier, first):
    for recipient in earlier:
        release(recipient, register=REGISTER)
    seen = set()
    for _ in kills(lambda: release("B", register=REGISTER)):
        seen.add(at_once := holder())
        expected = [*earlier, "B"] if at_once == "B" else earlier
        assert first == "the folder" or entered() == expected
        require_free("out", True)
        assert holder() == (expected[-1] if expected else None)
        shutil.rmtree("out", ignore_errors=True)  # What was published is in the register, even once it has gone.
        assert (entered(), litter()) == (expected, [])
    assert seen == {None, "B", *earlier}


def test_a_kill_while_clearing_up_after_a_kill_loses_nothing():
    release("A", register=REGISTER)
    for state in list(kills(lambda: release("B", register=REGISTER))):
        if any("/old" in name for name in state):
            restore(state)
            expected = ["A", "B"] if holder() == "B" else ["A"]
            for _ in itertools.islice(kills(lambda: recover(Path("out"))), 5):
                recover(Path("out"))
                assert (holder(), entered(), litter()) == (expected[-1], expected, [])


def test_a_kill_never_loses_what_the_steward_added():
    release("A")
    Path("out/notes.txt").write_text("mine")
    for _ in kills(lambda: release("B")):
        recover(Path("out"))
        assert [path.read_text("utf-8") for path in Path().glob("out*/notes.txt")] == ["mine"]


def test_the_register_says_so_when_nothing_is_left_to_tell_by():
    state = next(
        state
        for state in kills(lambda: release("B", register=REGISTER))
        if "out" in state and any("pending" in name for name in state)
    )
    for gone, confirmed in ((".out.*-*", True), ("*out*", False)):
        restore(state)
        for path in filter(Path.is_dir, list(Path().glob(gone))):
            shutil.rmtree(path)
        (note,) = [note for note in release("C", register=REGISTER).summary.notes if "stopped" in note]
        assert [entry.confirmed for entry in read_register(REGISTER).releases] == [confirmed, True]
        assert ("may never have been published" in note) != confirmed


@pytest.mark.parametrize("lasting", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_full_disk_during_a_release_leaves_it_whole_or_unchanged(lasting):
    release("A", register=REGISTER)
    made = draft(DATA, spec("B"), None)

    def work():
        with registering(REGISTER, (to := require_free("out", True)).target) as enter:
            releases.publish_draft(made, to, False, None, enter)

    for succeeded in full_disks(work, lasting):
        assert succeeded or lasting or (holder(), litter()) == ("A", [])
        recover(Path("out"))
        expected = ["A", "B"] if succeeded else ["A"]
        assert (holder(), entered(), litter()) == (expected[-1], expected, [])


def test_no_row_is_on_disk_before_the_ledger_has_paid_for_it():
    private = {
        "roles": {"quasi": ["age"], "identifier": ["*"]},
        "columns": {"age": {"bounds": [0, 100]}},
        "privacy": {"epsilon": 1.0},
        "method": {"name": "laplace"},
    }
    for state in kills(lambda: cohortveil.release(DATA, private, "out", ledger="ledger", report=False)):
        assert "ledger" in state or not any(name.endswith("data.csv") for name in state)


@pytest.fixture
def record():
    made = release("A", report=True)
    found, hashes = cohortveil.attack("out", DATA, targets=5, report=False), read_hashes(Path("out"))
    return lambda: record_attacks(Path("out"), hashes, made.spec, found)


def attacked():
    """Whether the evidence has the attacks, once it is known to have them everywhere or nowhere."""
    recover(Path("out"))
    (found,) = {
        *(Path("out/evidence", name).exists() for name in ("attacks.json", "attacks.html")),
        "No attacks on this release" not in Path("out/evidence/report.html").read_text("utf-8"),
    }
    assert (holder(), litter()) == ("A", [])
    return found


def test_a_kill_during_an_attack_leaves_a_release_that_verifies_even_where_nothing_can_be_written(record):
    outcomes = set()
    for state in kills(record):
        with pytest.MonkeyPatch.context() as read_only:
            read_only.setattr("cohortveil.jobs.verify.recover", lambda folder: None)
            found = cohortveil.verify("out")
        assert found.holds and disk() == state
        outcomes.add(("was stopped" in found.limits[0], attacked()))
    assert outcomes == {(False, False), (True, True), (False, True)}


@pytest.mark.parametrize("lasting", [False, True])
def test_an_attack_that_cannot_be_saved_fails(record, lasting):
    for succeeded in full_disks(record, lasting):
        assert holder() == "A"
        assert attacked() or not succeeded


def test_an_attack_on_a_full_disk_is_exit_2(cli):
    release("A")
    DATA.write_csv("data.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(errno.ENOSPC, "No space left")))
        result = cli("attack", "out", "--original", "data.csv", "--targets", 5)
    assert (result.status, "--no-report" in result.err, litter()) == (2, True, [])


def signers():
    recover(Path("out"))
    assert (holder(), litter()) == ("A", [])
    return [each["by"] for each in json.loads(Path("out/evidence/sign-off.json").read_text("utf-8"))["signatures"]]


def test_a_kill_or_a_full_disk_while_signing_keeps_every_earlier_signature():
    release("A")
    cohortveil.sign("out", by="one")
    start = disk()
    assert {tuple(signers()) for _ in kills(lambda: cohortveil.sign("out", by="two"))} == {("one",), ("one", "two")}
    restore(start)
    for succeeded in full_disks(lambda: cohortveil.sign("out", by="two"), lasting=False):
        assert signers() == ["one", "two"][: 1 + succeeded]


@pytest.mark.parametrize("earlier", [None, b"old"])
def test_a_spec_is_written_whole_or_not_at_all(earlier):
    def work():
        write_files({Path("spec.toml"): "new"}, 0o666, True, "")

    restore(start := {"spec.toml": earlier} if earlier else {})
    for state in kills(work):
        assert state.get("spec.toml") in (earlier, b"new")
        work()
        assert disk() == {"spec.toml": b"new"}
    restore(start)
    for succeeded in full_disks(work, lasting=True):
        assert disk() == ({"spec.toml": b"new"} if succeeded else start)


@pytest.mark.parametrize("force", [False, True])
def test_of_two_runs_to_one_folder_one_wins_and_neither_touches_the_others_work(force):
    if force:
        release("A")
    with pytest.raises(BadInput, match="another run published" if force else "already exists"):  # noqa: SIM117
        with building(require_free("out", force)) as slower:
            slower.write("share/data.csv", b"mine")
            release("B")
            cohortveil.verify("out")
            assert (slower.path / "share/data.csv").read_bytes() == b"mine"
    assert (holder(), litter()) == ("B", [])


def test_an_attack_does_not_stop_a_release_that_was_to_replace_the_folder(record):
    to = require_free("out", True)
    record()
    releases.publish_draft(draft(DATA, spec("B"), None), to, False)
    assert (holder(), litter()) == ("B", [])


@pytest.mark.parametrize(
    ("module", "step", "work"),
    [
        (attacking, "find_stand_ins", lambda: cohortveil.attack("out", DATA, targets=5)),
        (signing, "verify", lambda: cohortveil.sign("out", by="one")),
    ],
)
def test_evidence_never_goes_into_a_release_that_took_the_folders_place(monkeypatch, module, step, work):
    release("A", seed=1)
    slow = getattr(module, step)

    def overtaken(*arguments, **options):
        found = slow(*arguments, **options)
        release("B", seed=1)  # The very same rows, for someone else.
        return found

    monkeypatch.setattr(module, step, overtaken)
    with pytest.raises(RuleNotMet, match="was replaced"):
        work()
    assert holder() == "B"
    assert sorted(path.name for path in Path("out/evidence").iterdir()) == [
        "manifest.json",
        "spec.toml",
        "summary.json",
    ]


def test_a_release_is_not_signed_if_attacks_entered_it_meanwhile(record, monkeypatch):
    monkeypatch.setattr(signing, "verify", lambda *_, **__: (cohortveil.verify("out"), record())[0])
    with pytest.raises(RuleNotMet, match="was attacked"):
        cohortveil.sign("out", by="one")


def test_a_comparison_does_not_remove_a_release():
    release("A")
    with building(require_free("out", True)) as folder:
        folder.write("manifest.json", b"{}")
    assert len(list(Path().glob("out.replaced-*/share/data.csv"))) == 1
