"""Node, PostgreSQL, Spark and S3 for the `peer` tests. `.ci/peers` installs them, and each listens on 127.0.0.1 only.

The fixtures start a server once for all the tests of a process. Using one marks a test `peer`.
"""

import importlib.util
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from tests.support import require

CACHE = Path(
    os.environ.get("CUTLINE_PEERS") or Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "cutline-peers")
).expanduser()
FIXTURES = {"node", "postgres", "spark", "s3"}
LOOPBACK = "127.0.0.1"


def program(name, *folders):
    """The path of a program, from the first of these folders that has it, or else from PATH."""
    path = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")]))
    require(path, f"{name} is not installed; run .ci/peers")
    return path


def need(*modules):
    for module in modules:
        require(importlib.util.find_spec(module), f"{module} is not installed; run .ci/peers")


def free_ports(count):
    with ExitStack() as probes:
        return [probes.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="session")
def node():
    """The path of Node."""
    return program("node")


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str
    pid: int

    @property
    def url(self):
        return f"postgresql://cutline:{self.password}@{LOOPBACK}:{self.port}/postgres"

    def execute(self, sql, parameters=None):
        """Runs and commits a statement, and returns its rows, if it has any."""
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def running_postgres():
    need("psycopg")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, pg_ctl = program("initdb", *debian), program("pg_ctl", *debian)
    [port], password = free_ports(1), secrets.token_hex(12)
    with tempfile.TemporaryDirectory() as folder:
        data, password_file = Path(folder, "data"), Path(folder, "password")
        password_file.write_text(password)
        owner = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if owner:
            shutil.chown(folder, **owner)

        def call(*command):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **owner)
            assert done.returncode == 0, done.stdout + done.stderr

        login = ("--username=cutline", "--auth=scram-sha-256", f"--pwfile={password_file}")
        call(initdb, "--pgdata", data, *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        settings = f"-c listen_addresses={LOOPBACK} -c port={port} -c unix_socket_directories= -c fsync=off"
        call(pg_ctl, "start", "--pgdata", data, "--wait", "--log", Path(folder, "log"), "--options", settings)
        try:
            yield Postgres(port, password, int((data / "postmaster.pid").read_text().split()[0]))
        finally:
            call(pg_ctl, "stop", "--pgdata", data, "--mode=immediate")


@pytest.fixture(scope="session")
def postgres():
    """An empty database that asks for a password. Tests share it, so give each table a name of its own."""
    with running_postgres() as server:
        yield server


@contextmanager
def running_spark(cores=1):
    need("pyspark")
    program("java")
    from pyspark.sql import SparkSession

    environment = {"SPARK_LOCAL_IP": LOOPBACK, "SPARK_LOCAL_HOSTNAME": "localhost", "PYSPARK_PYTHON": sys.executable}
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "spark.master": f"local[{cores}]",
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.local.dir": folder,
            "spark.sql.warehouse.dir": folder,
            "spark.sql.shuffle.partitions": str(cores),
        }
        with mock.patch.dict(os.environ, environment):
            session = SparkSession.builder.config(map=settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()


@pytest.fixture(scope="session")
def spark():
    """A SparkSession in local mode."""
    with running_spark() as session:
        yield session


@dataclass(frozen=True)
class S3:
    port: int
    key: str
    secret: str
    pid: int

    @property
    def environment(self):
        """A client that lacks a region or keys asks a cloud's metadata address for them, so it is given all."""
        return {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{self.port}",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def files(self):
        from pyarrow.fs import S3FileSystem

        with mock.patch.dict(os.environ, self.environment):
            return S3FileSystem(
                access_key=self.key,
                secret_key=self.secret,
                region="us-east-1",
                endpoint_override=self.environment["AWS_ENDPOINT_URL"],
                allow_bucket_creation=True,
            )

    def put(self, path, content):
        """Stores bytes as BUCKET/KEY, and makes the bucket if need be."""
        files = self.files()
        files.create_dir(path.split("/")[0])
        with files.open_output_stream(path, compression=None) as stream:
            stream.write(content)


@contextmanager
def running_s3():
    weed = program("weed", CACHE / "seaweedfs" / "bin")
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    key, secret = "cutline", secrets.token_hex(12)
    with tempfile.TemporaryDirectory() as folder:
        identities, log = Path(folder, "s3.json"), Path(folder, "log")
        keys = [{"accessKey": key, "secretKey": secret}]
        identities.write_text(json.dumps({"identities": [{"name": key, "credentials": keys, "actions": ["Admin"]}]}))
        flags = ports | {
            "dir": folder,
            "ip": LOOPBACK,  # by default it takes the machine's outer address
            "ip.bind": LOOPBACK,
            "s3.ip.bind": LOOPBACK,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 500,  # each bucket takes several
            "s3": "true",
            "s3.config": identities,
            "s3.port.iceberg": 0,
            "s3.localSocket": Path(folder, "s3.sock"),
            "filer.localSocket": Path(folder, "filer.sock"),
        }
        command = [weed, "-logtostderr", "server", *(f"-{name}={value}" for name, value in flags.items())]
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=folder, env={"HOME": folder}, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 90
            while not _listens(ports["s3.port"]):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield S3(ports["s3.port"], key, secret, process.pid)
        finally:
            process.kill()
            process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@pytest.fixture(scope="session")
def _s3_server():
    with running_s3() as server:
        yield server


@pytest.fixture
def s3(_s3_server, monkeypatch):
    """SeaweedFS, and an environment that leads S3 clients to it and nowhere else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in _s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return _s3_server
