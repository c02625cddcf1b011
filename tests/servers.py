"""Real Postgres, Redis and S3 servers for tests and benchmarks, all on loopback.

Most tests borrow the machine's Postgres and Redis, under names of their own. One that stops or flushes a
server starts a private one.
"""

import json
import os
import secrets
import select
import shutil
import signal
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
import redis
import s3fs
from sqlalchemy import make_url

from tests.support import eventually, free_port

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL", "postgresql://postgres@127.0.0.1:5432/postgres")
REDIS_URL = os.environ.get("TEST_REDIS_URL", "redis://127.0.0.1:6379/0")


def missing(what):
    """Skip the test, unless this run is meant to prove everything."""
    (pytest.fail if os.environ.get("TEST_REQUIRE_SERVERS") else pytest.skip)(f"needs {what}")


def program(name):
    # Debian keeps the programs of Postgres and PgBouncer off the PATH.
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    installed += Path("/usr/sbin").glob(name)
    return shutil.which(name) or (installed and str(installed[-1])) or missing(f"the program {name}")


def unique_name():
    return f"lnt_test_{secrets.token_hex(6)}"


@contextmanager
def postgres_database(options=""):
    """The URL of a new database on the machine's server."""
    name = unique_name()
    try:
        server = psycopg.connect(POSTGRES_URL, autocommit=True, connect_timeout=5)
    except psycopg.OperationalError:
        missing("Postgres at TEST_POSTGRES_URL")
    with server:
        server.execute(f"CREATE DATABASE {name} {options}")
        try:
            yield make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def redis_queue():
    """The settings for a new queue on the machine's server."""
    name = unique_name()
    with closing(redis.Redis.from_url(REDIS_URL)) as server:
        try:
            server.ping()
        except redis.ConnectionError:
            missing("Redis at TEST_REDIS_URL")
        try:
            yield {"redis_url": REDIS_URL, "queue_name": name}
        finally:
            wake_ups = [b"rq:job:" + id for id in server.lrange(f"rq:queue:{name}", 0, -1)]
            server.delete(f"rq:queue:{name}", *wake_ups, *server.scan_iter(f"rq:*{name}*"))
            server.srem("rq:queues", f"rq:queue:{name}")


class PrivateServer:
    """A server with a folder and a port of its own. A subclass gives `prepare` and `command`."""

    user = None
    stop_signal = signal.SIGKILL

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        if self.user:
            shutil.chown(self.folder, self.user)
        self.process = None
        try:
            self.prepare()
            self.start()
            self.furnish()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process and self.process.poll() is None:
            self.stop()
        shutil.rmtree(self.folder)

    def furnish(self):
        """Make what clients expect to find, once the server is up for the first time."""

    def launch(self, command):
        with (self.folder / "log").open("a") as log:
            return psutil.Popen(list(map(str, command)), cwd=self.folder, user=self.user, stdout=log, stderr=log)

    def start(self):
        self.process = self.launch(self.command())
        eventually(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    @contextmanager
    def frozen(self):
        """The kernel goes on accepting connections, but nothing answers them."""
        self.process.suspend()
        family = self.process.children(recursive=True)
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        try:
            yield
        finally:
            for process in (*family, self.process):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def restart(self, seconds_away):
        self.stop()
        time.sleep(seconds_away)
        self.start()


class PrivatePostgres(PrivateServer):
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
    stop_signal = signal.SIGQUIT  # As abrupt as a crash: the next start replays the log.

    def __init__(self, role="lnt", password=None, database="lnt"):
        self._role, self._password, self._database = role, password or secrets.token_hex(8), database

    def prepare(self):
        self._server_url = f"postgresql://{self._role}:{self._password}@127.0.0.1:{self.port}"
        self.url = f"{self._server_url}/{self._database}"
        (self.folder / "password").write_text(self._password)
        login = [f"--username={self._role}", "--pwfile=password", "--auth=scram-sha-256"]
        initdb = self.launch([program("initdb"), "--pgdata=data", "--encoding=UTF8", "--no-locale", "-N", *login])
        assert initdb.wait() == 0, (self.folder / "log").read_text()

    def furnish(self):
        with psycopg.connect(f"{self._server_url}/postgres", autocommit=True) as server:
            server.execute(f"CREATE DATABASE {self._database}")

    def command(self):
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(f"{self._server_url}/postgres"):
            return True


class PrivatePgBouncer(PrivateServer):
    """In transaction mode, in front of the database at this URL. All its clients share one server connection."""

    user = PrivatePostgres.user

    def __init__(self, database_url):
        self._target = make_url(database_url)

    def prepare(self):
        target = self._target
        self.url = target.set(host="127.0.0.1", port=self.port).render_as_string(hide_password=False)
        login = f"user={target.username}" + (f" password={target.password}" if target.password else "")
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={target.host} port={target.port or 5432} {login}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )

    def command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]


def set_read_only(database_url, read_only):
    """As a failover does, this also ends the database's connections."""
    with psycopg.connect(database_url, autocommit=True, options="-c default_transaction_read_only=off") as database:
        database.execute(f"ALTER DATABASE {database.info.dbname} SET default_transaction_read_only = {read_only}")
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        database.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {others}")


@contextmanager
def small_disk(folder, megabytes):
    """Mount a file system of this size on a new folder, so that filling it harms nothing else."""
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", f"-osize={megabytes}m", "lnt", folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk, bytes_left=0):
    """Take up the free space of a `small_disk`."""
    assert disk.is_mount()
    with tempfile.TemporaryFile(dir=disk, buffering=0) as filler:
        with suppress(OSError):
            while filler.write(bytes(1 << 20)):
                pass
        filler.truncate(max(filler.tell() - bytes_left, 0))
        yield


@contextmanager
def tls_proxy(port, folder):
    """The https URL of a proxy that passes plain HTTP on to this port, and adds no header to say that it did."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=lnt"]
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    def forward(client, *_):
        with (
            suppress(OSError),
            tls.wrap_socket(client, server_side=True) as outside,
            socket.create_connection(("127.0.0.1", port)) as inside,
        ):
            while data := (source := select.select([outside, inside], [], [])[0][0]).recv(1 << 16):
                (inside if source is outside else outside).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"https://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


class PrivateRedis(PrivateServer):
    def __init__(self, *arguments):
        self._arguments = arguments or ("--save", "")

    def prepare(self):
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [program("redis-server"), *self._arguments, "--bind", "127.0.0.1", "--port", self.port]

    def client(self):
        return closing(redis.Redis.from_url(self.url))


class PrivateS3(PrivateServer):
    """SeaweedFS with one bucket, `lnt`. `environment` points an S3 client at it."""

    def prepare(self):
        key, secret = secrets.token_hex(8), secrets.token_hex(16)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        identity = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def command(self):
        parts = ("master", "volume", "filer")
        ports = [f"-{part}.port{kind}={free_port()}" for part in parts for kind in ("", ".grpc")]
        sockets = [f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("filer", "s3")]
        # By default a new bucket gets seven volumes, and creating all but the first waits for twelve seconds.
        return [
            "env", f"TMPDIR={self.folder}", "WEED_MASTER_VOLUME_GROWTH_COPY_1=1",
            program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
            "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=16", "-volume.minFreeSpace=0",
            "-s3", "-s3.config=s3.json", f"-s3.port={self.port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0",
            *ports, *sockets,
        ]  # fmt: skip

    def answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(self.environment["AWS_ENDPOINT_URL"], trust_env=False)

    def furnish(self):
        self.client = s3fs.S3FileSystem(
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            key=self.environment["AWS_ACCESS_KEY_ID"],
            secret=self.environment["AWS_SECRET_ACCESS_KEY"],
        )
        self.client.mkdir("lnt")

    def wait_for_writes(self):
        """A new SeaweedFS takes one write, and then holds the next up for longer than lnt would wait."""
        for _ in range(3):
            self.client.pipe_file("lnt/ready", b"1")

    def point_clients_here(self, monkeypatch):
        self.wait_for_writes()
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)
