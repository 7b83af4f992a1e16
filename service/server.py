"""Checks that a home can be served, takes the port, and runs the workers under uvicorn."""

import errno
import gc
import ipaddress
import logging
import signal
import socket
import sys
import tempfile
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from polyrec.core.errors import PolyrecError
from polyrec.core.home import Home
from polyrec.core.progress import stage
from polyrec.core.registry import Registry
from polyrec.core.settings import Settings
from polyrec.core.store import open_store
from polyrec.core.store.sqlite import read_ahead
from polyrec.service.http.access import configured_keys
from polyrec.service.runtime.logs import LOGGING

log = logging.getLogger(__name__)

DRAIN_SECONDS = 25
KEEP_ALIVE_SECONDS = 75  # longer than proxies keep theirs, so that they never send on a connection being closed
WORKER_SILENCE_SECONDS = 60
THREAD_SWITCH_SECONDS = 0.0005


def serve(home_path: Path, settings: Settings) -> None:
    home = Home.open(home_path)
    if (registry := Registry(home)).previous() is None:
        registry.path_or_live()  # refuses an untrained home; with a previous version, a worker can fall back on that
    with open_store(home, settings) as store:
        store.refuse_unsafe()
    # Uvicorn raises SIGTERM again once it has drained. Leaving by SystemExit lets the clean-up below run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _bind(settings) as listener, tempfile.TemporaryDirectory(prefix="polyrec-serve-") as shared_folder:
        read_ahead(home)
        config = uvicorn.Config(
            partial(_start_worker, home_path, settings, Path(shared_folder)),
            factory=True,
            workers=settings.workers,
            ws="none",
            lifespan="on",
            log_config=LOGGING,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=WORKER_SILENCE_SECONDS,
        )
        if settings.workers == 1:
            uvicorn.Server(config).run([listener])
            return
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
        if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
            raise PolyrecError("A worker could not start. The log above gives the reason.")


def _bind(settings: Settings) -> socket.socket:
    """Before any model loads, so that a wrong address fails at once. Workers listen on it when they are warm."""
    try:
        # The least is an IPv4 address, if the name has one.
        family, kind, protocol, _, address = min(
            socket.getaddrinfo(settings.host, settings.port, 0, socket.SOCK_STREAM)
        )
        if not (ipaddress.ip_address(address[0]).is_loopback or configured_keys(settings) or settings.guarded):
            raise PolyrecError(
                f"On {settings.host}, anyone who reaches this machine could read and change its data. Set "
                "POLYREC_ADMIN_KEY (and POLYREC_READ_KEY, POLYREC_WRITE_KEY), or pass --guarded if a firewall or "
                "proxy controls access."
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PolyrecError(f"Port {settings.port} is in use. Stop what uses it, or pass another --port.") from None
        raise PolyrecError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. Pass another --host or --port."
        ) from None
    return listener


def _start_worker(home_path: Path, settings: Settings, shared_folder: Path) -> ASGIApp:
    # Imported here, so that a supervisor of several workers loads no numerical library.
    from polyrec.service.app import create_app
    from polyrec.service.runtime.worker import Worker

    logging.captureWarnings(True)
    # The loop gives up the interpreter lock several times in a batch, and waits this long for it while a thread works.
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    try:
        with stage("Loading the model", log.info):
            worker = Worker(Home.open(home_path), settings, shared_folder)
    except PolyrecError as error:
        if settings.workers == 1:
            raise
        log.error("%s", error)
        sys.exit(STARTUP_FAILURE)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    fields = {"model_version": worker.models.loaded.live.version}
    log.info("Serving on http://%s:%d", host, settings.port, extra={"fields": fields})
    app = create_app(worker)
    gc.freeze()  # or each full collection would stop the loop to walk the libraries' objects
    return app
