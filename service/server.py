"""Listens on the port and runs the application until a signal stops it."""

import errno
import gc
import logging
import signal
import socket
import sys
from contextlib import closing

import uvicorn

from service.api.app import create_app
from service.backend import Backend
from service.settings import Settings, StartupError
from service.storage.data_directory import DataDirectory
from service.storage.database import Database

_SHUTDOWN_SECONDS = 5

log = logging.getLogger("selfit")


class _Server(uvicorn.Server):
    def __init__(self, backend: Backend) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(backend),
                loop="uvloop",
                http="httptools",
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=backend.settings.access_log,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            )
        )
        self._backend = backend

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._backend.pool.start()
        self._backend.jobs.resume()
        await super().startup(sockets)
        gc.freeze()  # A full collection of all that was imported would stall the loop for tens of milliseconds.

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Jobs stop first: that answers the calls held by ?wait, which uvicorn would otherwise wait for.
        await self._backend.jobs.suspend()
        await super().shutdown(sockets)
        self._backend.pool.stop()


def serve(settings: Settings, directory: DataDirectory) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for name in ("selfit", "uvicorn.access"):
        logging.getLogger(name).setLevel(logging.INFO)
    # uvicorn raises the signal again once it has shut down; the default action would skip all cleaning up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _listen(settings.host, settings.port) as listener, closing(Database(directory.database)) as database:
        host = f"[{settings.host}]" if listener.family == socket.AF_INET6 else settings.host
        log.info("Listening on http://%s:%d with data in %s", host, listener.getsockname()[1], directory.root)
        _Server(Backend(settings, directory, database)).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise StartupError(f"port {port} is in use by another program. Choose another with --port.") from None
        raise StartupError(f"cannot listen on {host} port {port}: {error.strerror}.") from None
