import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pytest
from adbc_driver_postgresql import dbapi

import cohortveil
from cohortveil import BadInput, Spec
from cohortveil.sources.extract import open_extract
from cohortveil.sources.patients import read_patients
from cohortveil.spec import Input

from helpers.extracts import FILES, extract_spec, make_frames, write_extract

PASSWORD = "CANARYpassword"
SCHEMA = """
CREATE TABLE person (
    id INTEGER PRIMARY KEY, age FLOAT8, dose FLOAT8, zip TEXT, born DATE, seen TIMESTAMP, "a ""b" TIMESTAMP
);
CREATE TABLE visit (id BIGINT, who INTEGER REFERENCES person);
CREATE VIEW adults AS SELECT id, zip FROM person;
INSERT INTO person VALUES (1, 40, 0.1, '02139', '1980-02-03', '2020-01-01 00:00:00', '2020-01-01 00:00:00'),
    (2, NULL, 1.25, NULL, NULL, NULL, '2020-01-02 10:30:00');
INSERT INTO visit VALUES (9007199254740993, 1)
"""
AS_CSV = [
    ("1", "40", "0.1", "02139", "1980-02-03", "2020-01-01", "2020-01-01 00:00:00"),
    ("2", "", "1.25", "", "", "", "2020-01-02 10:30:00"),
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def server():
    """A real one on loopback, which asks for a password. It refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not programs:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    user, port = "nobody" if os.getuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [Path(programs).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "steward", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://steward:{PASSWORD}@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


def run_sql(data, script):
    if data.startswith("postgresql"):
        link = dbapi.connect(data, autocommit=True)
    else:
        link = sqlite3.connect(data, isolation_level=None) if data.endswith("sqlite") else duckdb.connect(data)
    with closing(link), closing(link.cursor()) as cursor:
        for statement in script.split(";"):
            cursor.execute(statement)


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request, tmp_path):
    if request.param == "postgres":
        data = request.getfixturevalue("postgres")
    else:
        data = str(tmp_path / f"main #1%41.{request.param}")
    run_sql(data, "PRAGMA journal_mode = WAL;" * (request.param == "sqlite") + SCHEMA)
    return data


@pytest.fixture
def postgres(server):
    run_sql(f"{server}/postgres", "DROP DATABASE IF EXISTS clinic WITH (FORCE); CREATE DATABASE clinic")
    return f"{server}/clinic"


def rows_of(extract, name):
    return read_patients(extract.locate(name), Input()).cells.frame().rows()


def test_typed_values_are_the_text_of_a_csv_file_and_keys_come_from_the_catalogue(database):
    with open_extract(database) as extract:
        assert extract.names == ("adults", "person", "visit")
        assert extract.references == (("visit", "who", "person", "id"),)
        assert rows_of(extract, "PERSON") == AS_CSV
        assert rows_of(extract, "visit") == [("9007199254740993", "1")]
        assert rows_of(extract, "adults") == [("1", "02139"), ("2", "")]


def test_all_tables_are_of_one_moment(database):
    with open_extract(database) as extract:
        try:
            run_sql(database, "INSERT INTO visit VALUES (2, 2)")
        except duckdb.Error:  # It lets nobody write meanwhile.
            assert database.endswith("duckdb")
        assert len(rows_of(extract, "visit")) == 1


def test_a_duckdb_view_reads_no_other_file(tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    run_sql(data := str(tmp_path / "a.duckdb"), f"CREATE VIEW other AS FROM '{tmp_path}/other.csv'")
    with open_extract(data) as extract, pytest.raises(BadInput, match="reads other files"):
        rows_of(extract, "other")


@contextmanager
def refusing_port():
    """Bound and not listening, so that nothing else can have it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("assess {} --spec spec.toml", "the connection was refused"),
        ("release {} --spec spec.toml --out out --json", "the connection was refused"),
        pytest.param("release {} --spec one.toml --out out --engine spark", "is a URL", marks=pytest.mark.slow),
        ("assess {}?no=such --spec spec.toml", "no connection could be made"),
        ("assess {}@x --spec spec.toml", "Write those as %40"),
        ("assess patients.csv {} --spec spec.toml", "--help"),
        ("assess patients.csv --spec {}", "is a URL"),
        (f"assess host=127.0.0.1;password={PASSWORD} --spec spec.toml", "postgresql://USER"),
    ],
)
def test_a_password_is_in_no_error(cli, arguments, words):
    make_frames()
    Path("spec.toml").write_text(Spec.from_dict(extract_spec()).to_toml())
    Path("one.toml").write_text('roles.quasi = ["sex"]\nprivacy.k = 2')
    with refusing_port() as port:
        done = cli(*arguments.format(f"postgresql://steward:{PASSWORD}@127.0.0.1:{port}/clinic").split())
    assert (done.status, words in done.err, PASSWORD in done.out + done.err) == (2, True, False)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    run_sql(file := str(tmp_path / "a.duckdb"), SCHEMA)
    for module in ("duckdb", "adbc_driver_postgresql.dbapi"):
        monkeypatch.setitem(sys.modules, module, None)
    with refusing_port() as port:
        for data in (file, f"postgresql://127.0.0.1:{port}/clinic"):
            with pytest.raises(BadInput, match='needs the "databases" extra'):
                cohortveil.assess(data, extract_spec())


@pytest.mark.slow
def test_postgres_gives_a_folder_s_assessment_and_its_password_is_kept_nowhere(cli, postgres):
    frames = make_frames(people=160)
    with dbapi.connect(postgres, autocommit=True) as link, link.cursor() as cursor:
        for name, frame in frames.items():
            cursor.adbc_ingest(name, frame.to_arrow())
    Path("spec.toml").write_text(Spec.from_dict(extract_spec()).to_toml())
    sources = [postgres, *(write_extract(kind, frames, kind) for kind in ("folder", "sqlite", "duckdb"))]
    first, *others = (cli("assess", data, "--spec", "spec.toml", "--json").json for data in sources)
    assert others == [first] * 3
    runs = [
        cli("release", postgres, "--spec", "spec.toml", "--out", "out", "--register", "register.json"),
        cli("attack", "out", "--original", postgres, "--targets", "30"),
        cli("verify", "out"),
        cli("compare", postgres, "--spec", "spec.toml", "--out", "compared"),
    ]
    assert "cohortveil release ADDRESS" in runs[-1].out
    assert [(run.status, PASSWORD in run.out + run.err) for run in runs] == [(0, False)] * 4
    assert sorted(path.name for path in Path("out/share").iterdir()) == FILES
    assert not [file for file in Path().rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()]


@pytest.mark.slow
def test_postgres_says_why_it_refuses(postgres):
    for address, words in ((postgres.replace(PASSWORD, "x"), "refused the user"), (postgres + "s", "no database")):
        with pytest.raises(BadInput, match=words):
            cohortveil.assess(address, extract_spec())


@pytest.mark.slow
def test_postgres_is_only_read_and_its_search_path_chooses_the_schema(postgres):
    run_sql(
        postgres,
        """CREATE SCHEMA cdm; CREATE SCHEMA old; CREATE SEQUENCE n; CREATE TYPE sex AS ENUM ('F');
        CREATE VIEW cdm.writes AS SELECT nextval('n'); CREATE TABLE old.odd AS SELECT 1 a;
        CREATE TABLE cdm.odd AS SELECT 'F'::sex a, 1.50 b, true c, 'NaN'::float8 d, 'x'::char(3) e,
            '2020-01-01 23:30+00'::timestamptz f, 'infinity'::date g""",
    )
    with open_extract(postgres) as extract:
        assert extract.names == ("cdm.odd", "writes", "old.odd")
    with open_extract(f"{postgres}?options=-csearch_path%3Dcdm%20-cTimeZone%3DAsia/Tokyo") as extract:
        with pytest.raises(BadInput, match="cannot be read"):
            rows_of(extract, "writes")
        run_sql(postgres, "DELETE FROM cdm.odd")  # The snapshot outlasts a table that fails.
        assert rows_of(extract, "odd") == [("F", "1.50", "true", "", "x", "2020-01-02 08:30:00", "infinity")]
