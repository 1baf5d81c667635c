"""Real processes, killed at random moments and run against each other."""

import json
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import cohortveil
from cohortveil import Spec

from helpers.runs import DATA, REGISTER, entered, holder, litter, spec

pytestmark = pytest.mark.slow

# It waits for a line, so that two runs start together, and reports each step that it takes in this folder.
PROGRAM = """
import os, sys, time
import cohortveil.cli, cohortveil.jobs.attack, cohortveil.jobs.release
def report(event, arguments):
    writes = event == "open" and arguments[2] & os.O_CREAT
    if writes or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir"):
        if os.path.abspath(arguments[0]).startswith(os.getcwd()):
            os.write(1, b"step\\n")
            time.sleep(0.002)
print("ready", flush=True)
input()
sys.addaudithook(report)
cohortveil.cli.main()
"""
OTHERS = {
    "attack": ["attack", "out", "--original", "data.csv", "--targets", "5"],
    "sign": ["sign", "out", "--by", "The privacy office"],
    "init": ["init", "data.csv", "--out", "proposed.toml", "--force"],
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("data.csv")
    cohortveil.release("data.csv", spec("first"), "out", register=REGISTER)


def releasing(recipient, register=True):
    Path(f"{recipient}.toml").write_text(Spec.from_dict(spec(recipient)).to_toml())
    flags = ["--register", REGISTER] if register else []
    return ["release", "data.csv", "--spec", f"{recipient}.toml", "--out", "out", "--force", *flags]


def start(*commands):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    runs = [subprocess.Popen([sys.executable, "-c", PROGRAM, *command], **pipes) for command in commands]
    assert [run.stdout.readline() for run in runs] == ["ready\n"] * len(runs)
    for run in runs:
        print(file=run.stdin, flush=True)
    return runs


def steps_of(command):
    (run,) = start(command)
    steps = run.communicate()[0].splitlines().count("step")
    assert run.returncode == 0
    return steps


def test_forty_kills_leave_every_folder_whole_or_absent_and_the_register_true():
    steps = {name: steps_of(command) for name, command in {"release": releasing("second"), **OTHERS}.items()}
    chance, published, seen = random.Random(0), ["first", "second"], Counter()
    proposed = Path("proposed.toml").read_bytes()
    for number, name in enumerate(["release", "attack", "release", "sign", "release", "attack", "release", "init"] * 5):
        (run,) = start(OTHERS.get(name) or releasing(f"r{number}"))
        for _ in range(int(steps[name] * chance.triangular(0, 1, 0.85))):  # The late steps are those that publish.
            run.stdout.readline()
        run.kill()
        run.communicate()
        found = holder()
        seen[name, "absent" if found is None else "same" if found == published[-1] else "new", bool(litter())] += 1
        assert found in ((published[-1],) if name in OTHERS else (published[-1], None, f"r{number}"))
        published += [found] if found not in (None, published[-1]) else []
        assert Path("proposed.toml").read_bytes() == proposed
        if found is None or chance.random() < 0.5:  # Otherwise the next run meets what this one left.
            assert cohortveil.verify("out").holds
            assert (holder(), entered()) == (published[-1], published)
    for command in (releasing("last"), OTHERS["init"]):
        steps_of(command)
    assert entered() == [*published, "last"]
    assert [name for name in litter() if ".replaced-" not in name] == []
    assert all(cohortveil.verify(kept).holds for kept in Path().glob("out*"))
    print(seen)


def test_twenty_pairs_of_forced_releases_each_leave_one_winner():
    published, seen = ["first"], Counter()
    for number in range(20):
        names, register = [f"a{number}", f"b{number}"], number % 4 == 0
        runs = start(*(releasing(name, register) for name in names))
        said = [run.communicate()[0] for run in runs]
        winners = [name for name, run in zip(names, runs, strict=True) if run.returncode == 0]
        assert all(run.returncode == 0 or "another run published" in text for run, text in zip(runs, said, strict=True))
        assert holder() in winners and cohortveil.verify("out").holds
        # Both succeed only if one had finished before the other began.
        published += sorted(winners, key=holder().__eq__) if register else []
        assert (entered(), litter()) == (published, [])
        seen[len(winners)] += 1
    print(seen)


def test_signers_at_once_are_all_recorded():
    runs = start(*(["sign", "out", "--by", name] for name in "abcd"))
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0] * 4
    signatures = json.loads(Path("out/evidence/sign-off.json").read_text("utf-8"))["signatures"]
    assert (sorted(each["by"] for each in signatures), litter()) == (list("abcd"), [])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_a_spec_that_is_printed_to_a_full_disk_is_exit_2():
    with Path("/dev/full").open("w") as full:
        run = subprocess.run(
            [sys.executable, "-m", "cohortveil", "init", "data.csv"], stdout=full, stderr=subprocess.PIPE
        )
    assert (run.returncode, b"No space left" in run.stderr) == (2, True)
