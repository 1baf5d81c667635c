"""Under a cap on memory, a command ends in a result or a refusal, and leaves nothing unfinished."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from cohortveil.runtime import caps

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these caps")

SPEC = 'roles.quasi = ["age"]\nroles.keep = ["*"]\nprivacy.k = 3\n'
RELEASE = ["release", "data.csv", "--spec", "spec.toml", "--out", "out", "--force", "--json"]
# A job that loads no library. It writes a hidden file, says how that is undone, and then meets its fate.
JOB = """
import functools, mmap, pathlib, time
from cohortveil.runtime.cleanup import after_abort
def job(*_, **__):
    after_abort(functools.partial(os.remove, ".rows"))
    try:
        pathlib.Path(".rows").touch()
        print(os.getpid(), flush=True)
        {fate}
    finally:
        time.sleep(0.1)
        os.remove(".rows")
cohortveil.cli.app = job
"""


def start(folder, arguments, before="", cap=2 * caps.GB, kind="RLIMIT_AS"):
    program = (
        f"import os, resource, signal; resource.setrlimit(resource.{kind}, ({cap}, {cap}))\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"import cohortveil.cli\n{before}\ncohortveil.cli.main()"
    )
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, "-c", program, *arguments], cwd=folder, text=True, start_new_session=True, **pipes
    )


def finish(*given, **named):
    out, err = (process := start(*given, **named)).communicate()
    assert "Traceback" not in err
    return process.returncode, out, err


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def inputs(tmp_path):
    pl.DataFrame({"age": range(20, 80), "arm": ["a", "b"] * 30}).write_csv(tmp_path / "data.csv")
    (tmp_path / "spec.toml").write_text(SPEC)
    return tmp_path


@pytest.mark.parametrize("fate", ["os.abort()", "os.kill(os.getpid(), signal.SIGKILL)", "os._exit(1)"])
def test_a_library_that_ends_the_process_is_a_refusal(fate, tmp_path):
    status, out, err = finish(tmp_path, ["--json"], JOB.format(fate=fate))
    assert (status, json.loads(out.splitlines()[1])["exit_status"], names(tmp_path)) == (2, 2, [])
    assert "memory ran out under the cap of 2.0 GB" in err


def test_the_works_own_status_is_the_commands(tmp_path):
    assert finish(tmp_path, [], JOB.format(fate="return 1"), kind="RLIMIT_DATA")[::2] == (1, "")


@pytest.mark.parametrize(("send", "number"), [("kill", signal.SIGTERM), ("killpg", signal.SIGINT)])
def test_an_interrupt_unwinds_the_work_once(send, number, tmp_path):
    process = start(tmp_path, [], JOB.format(fate="time.sleep(600)"))
    assert int(process.stdout.readline()) != process.pid
    getattr(os, send)(process.pid, number)
    assert (process.communicate()[1], process.returncode, names(tmp_path)) == ("Interrupted.\n", 130, [])


def test_killing_the_command_kills_the_work(tmp_path):
    process = start(tmp_path, [], JOB.format(fate="time.sleep(600)"))
    process.stdout.readline()
    process.kill()
    assert process.communicate() == ("", "")  # The pipes close only once the child has gone too.


def test_init_refuses_a_table_that_cannot_fit_before_it_loads_it(inputs, cli, monkeypatch):
    pl.DataFrame({f"x{n}": [1, 2] * 5000 for n in range(20)}).write_csv(inputs / "data.csv")
    monkeypatch.setattr("cohortveil.runtime.memory.HELD", 0)
    monkeypatch.setattr("cohortveil.runtime.memory.room", lambda: 2 * 10**6)
    result = cli("init", str(inputs / "data.csv"))
    assert (result.status, "Holding the whole table needs" in result.err) == (2, True)


@pytest.mark.slow
def test_work_that_stands_still_at_the_cap_is_ended(tmp_path):
    fate = (
        "held = mmap.mmap(-1, (cap := cohortveil.cli.caps.ulimits()['-v']).limit - cap.used - 2**23); time.sleep(600)"
    )
    assert (finish(tmp_path, [], JOB.format(fate=fate))[0], names(tmp_path)) == (2, [])


@pytest.mark.parametrize(("peak", "status"), [(0.5, 3), (1.95, 2)])
def test_a_failure_is_put_down_to_memory_only_near_a_ulimit(peak, status, cli, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("cohortveil.cli.app", fail)
    monkeypatch.setattr(caps, "ulimits", lambda: {"-v": caps.Cap(2 * caps.GB, 0, int(peak * caps.GB))})
    assert cli().status == status


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_an_abort_while_writing_leaves_the_earlier_release_and_nothing_else(kind, inputs):
    many_cores = "os.sched_getaffinity = lambda _: range(128)"
    assert finish(inputs, RELEASE, many_cores, cap=caps.GB, kind=kind)[0] == 0
    earlier = (inputs / "out/share/data.csv").read_bytes()
    assert finish(inputs, RELEASE, "os.fsync = lambda _: os.abort()", kind=kind)[0] == 2
    assert names(inputs) == ["data.csv", "out", "spec.toml"] and (inputs / "out/share/data.csv").read_bytes() == earlier


@pytest.mark.slow
def test_every_cap_gives_a_release_or_a_refusal(inputs):
    statuses = set()
    for megabytes in (*np.random.default_rng(0).integers(100, 700, 10), 1000):
        statuses.add(finish(inputs, RELEASE, cap=int(megabytes) * 10**6)[0])
        assert set(names(inputs)) <= {"data.csv", "out", "spec.toml"}
    assert statuses == {0, 2}


@pytest.mark.slow
def test_a_chart_is_left_out_where_its_renderer_would_abort(tmp_path):
    draw = (
        "def job(*_, **__):\n import altair; from cohortveil.report.svg import svg\n"
        " print(svg(altair.Chart({'values': [{'a': 1}]}).mark_bar().encode(x='a:Q'), 'Bars.'))\n"
        "cohortveil.cli.app = job"
    )
    assert "chart is left out" in finish(tmp_path, [], draw)[1]
    assert "<svg" in finish(tmp_path, [], draw, kind="RLIMIT_DATA")[1]
