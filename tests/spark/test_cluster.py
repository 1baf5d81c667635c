"""What a cluster may lack: on a standalone master and worker on loopback, and on a local Spark that refuses things."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import cohortveil

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("spark")]

SPEC = {"roles": {"quasi": ["age"]}, "privacy": {"k": 3}}
LOOPBACK = "127.0.0.1"


@pytest.fixture
def data(tmp_path):
    if not shutil.which("java") and not os.environ.get("CI"):
        pytest.skip("Java is absent")
    pl.DataFrame({"age": range(20, 60)}).write_parquet(tmp_path / "in.parquet")
    return tmp_path / "in.parquet"


@pytest.fixture
def master(tmp_path):
    """Its worker's own `python3` is whatever the test links into the folder `bin`, or else the system's."""
    import pyspark

    with socket.create_server((LOOPBACK, 0)) as free:
        port = str(free.getsockname()[1])
    address, home = f"spark://{LOOPBACK}:{port}", Path(pyspark.__file__).parent
    paths = (tmp_path / "bin", Path(shutil.which("java")).parent, os.defpath)
    settings = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": LOOPBACK, "PATH": os.pathsep.join(map(str, paths))}
    settings |= {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false", "SPARK_LOCAL_DIRS": str(tmp_path)}
    roles = {
        "master.Master": ["--port", port],
        "worker.Worker": ["--cores", "1", "--memory", "1g", "--work-dir", tmp_path / "work", address],
    }
    daemons = [
        subprocess.Popen(
            [home / "bin/spark-class", f"org.apache.spark.deploy.{role}", "-h", LOOPBACK, "--webui-port", "0", *flags],
            env=os.environ | settings,
            stderr=subprocess.DEVNULL,
        )
        for role, flags in roles.items()
    ]
    yield address
    for daemon in reversed(daemons):
        daemon.terminate()
        daemon.wait()


def test_workers_run_their_own_python_or_else_the_drivers_or_the_lack_is_named(data, master, tmp_path):
    (tmp_path / "spec.toml").write_text('roles.quasi = ["age"]\nprivacy.k = 3\n')

    def assess(driver=sys.executable, **settings):
        program = f"import sys, cohortveil.cli; sys.executable = {driver!r}; cohortveil.cli.main()"
        command = [sys.executable, "-c", program, "assess", data, "--spec", "spec.toml", "--engine", "spark"]
        settings = os.environ | {"SPARK_LOCAL_IP": LOOPBACK, **settings}
        return subprocess.run(
            [*command, "--master", master], cwd=tmp_path, env=settings, capture_output=True, text=True
        )

    refused = assess(PYSPARK_PYTHON="/absent/python")
    assert refused.returncode == 2 and "its workers cannot run cohortveil (Cannot run program" in refused.stderr
    assert assess().returncode == 0
    (own := tmp_path / "bin/python3").parent.mkdir()
    own.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    own.chmod(0o755)
    assert assess(driver="/only/on/the/driver/python").returncode == 0


def test_a_serverless_cluster_is_used_if_it_keeps_snapshots_and_refused_if_not(data, tmp_path, monkeypatch):
    from pyspark.errors import AnalysisException

    from cohortveil.spark.cluster import require_reach
    from cohortveil.spark.session import job

    def refuse(*_, **__):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] That is not supported.")

    with job(None, "local[1]") as running:
        frames, settings = type(running.spark.range(1)), type(running.spark.conf)
        monkeypatch.setattr(frames, "persist", refuse)
        monkeypatch.setattr(settings, "set", refuse)
        assert cohortveil.release(data, SPEC, tmp_path / "out", engine="spark", report=False).after.k >= 3

        monkeypatch.setattr(frames, "localCheckpoint", refuse)
        with pytest.raises(cohortveil.BadInput, match=r"refuses both persist.*NOT_SUPPORTED_WITH_SERVERLESS"):
            cohortveil.release(data, SPEC, tmp_path / "refused", engine="spark")
        with pytest.raises(cohortveil.BadInput, match="workers cannot reach it"):
            require_reach(running.spark, tmp_path / "elsewhere")
        monkeypatch.setattr("cohortveil.spark.cluster.VERSION", "0.0.1")
        with pytest.raises(cohortveil.BadInput, match=f"workers have cohortveil {cohortveil.__version__}"):
            cohortveil.assess(data, SPEC, engine="spark")
    assert not list(tmp_path.glob("*refused*"))
