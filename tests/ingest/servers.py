"""A real PostgreSQL server and a real S3 server (Garage) on free loopback ports, for tests and benchmarks."""

import glob
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.redis import wait_until
from tests.support.server import free_port

PASSWORD = "s3cret-w0rd"
BUCKET = "shop"


def program(name, *folders):
    path = shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]]))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return Path(path).resolve()


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield
        finally:
            process.send_signal(signal.SIGINT)


class Postgres:
    def __init__(self, programs, port):
        self._programs, self.port = programs, port

    def url(self, password=PASSWORD, port=None):
        return f"postgresql://shop{f':{password}' if password else ''}@127.0.0.1:{port or self.port}/postgres"

    def run(self, sql, check=True):
        command = [self._programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-c", sql, self.url()]
        return subprocess.run(command, check=check, capture_output=True, text=True).stdout


@contextmanager
def running_postgres():
    programs = program("initdb", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)).parent
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, **owner)
        create = [programs / "initdb", "-N", "-U", "shop", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8"]
        subprocess.run([*create, "--no-locale", "data"], cwd=folder, check=True, capture_output=True, **owner)
        server = Postgres(programs, free_port())
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F", "-c", "DateStyle=German"]
        with running([programs / "postgres", *flags], cwd=folder, **owner):
            wait_until(lambda: accepts(server.port) and server.run("SELECT 1", check=False))
            yield server


@contextmanager
def running_s3():
    """Gives the variables that name the server and a key to its one bucket."""
    garage, port, rpc = program("garage"), free_port(), f"127.0.0.1:{free_port()}"
    key, secret = "GK" + secrets.token_hex(12), secrets.token_hex(32)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "garage.toml").write_text(
            f"""metadata_dir = "{folder}/meta"
            data_dir = "{folder}/data"
            db_engine = "sqlite"
            replication_factor = 1
            rpc_bind_addr = "{rpc}"
            rpc_public_addr = "{rpc}"
            rpc_secret = "{secrets.token_hex(32)}"
            [s3_api]
            s3_region = "garage"
            api_bind_addr = "127.0.0.1:{port}"
            """
        )
        command = [garage, "-c", f"{folder}/garage.toml"]

        def order(words):
            return subprocess.run([*command, *words.split()], check=True, capture_output=True, text=True).stdout

        with running([*command, "server"]):
            wait_until(lambda: accepts(port))
            order(f"layout assign -z here -c 1G {order('node id -q').partition('@')[0]}")
            order("layout apply --version 1")
            order(f"key import --yes {key} {secret}")
            order(f"bucket create {BUCKET}")
            order(f"bucket allow --read --write {BUCKET} --key {key}")
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
                "AWS_REGION": "garage",
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_EC2_METADATA_DISABLED": "true",
            }


@contextmanager
def failing_link(port, after_bytes):
    """The port of a relay to a loopback server, which cuts every connection once that many bytes have come back."""
    left = after_bytes

    def copy(source, target, counts):
        nonlocal left
        with suppress(OSError):
            while (piece := source.recv(65536)) and left > 0:
                left -= len(piece) * counts
                target.sendall(piece)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def serve(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            threading.Thread(target=copy, args=(client, server, False), daemon=True).start()
            copy(server, client, True)

    def relay():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)
