"""Listens on loopback until it is interrupted, and then removes the workspace."""

import asyncio
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from cohortveil.runtime import BadInput
from cohortveil.runtime.system import private_temporary_folder
from cohortveil.web.bench import Bench
from cohortveil.web.guard import LOOPBACK, Guard
from cohortveil.web.routes import routes


def serve(port: int, ready: Callable[[str], None]) -> None:
    """Calls `ready` with the link. Port 0 is any free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        why = str(error.strerror).partition(" (")[0] if isinstance(error, OSError) else "Ports go from 0 to 65535"
        raise BadInput(
            f"cannot be used ({why}).", where=f"port {port}", remedy="Choose another, or leave --port out."
        ) from None
    with listener, private_temporary_folder() as root, suppress(KeyboardInterrupt):
        asyncio.run(_run(listener, Bench(root), ready))


async def _run(listener: socket.socket, bench: Bench, ready: Callable[[str], None]) -> None:
    port, token = listener.getsockname()[1], secrets.token_urlsafe(32)
    config = uvicorn.Config(
        Guard(routes(bench, token), port, token),
        interface="asgi3",
        http="h11",
        ws="none",
        lifespan="off",
        log_level="critical",  # A log would hold the token and the names of files.
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        # The terminal was closed. An interrupt raised in the middle of a request would end only that request.
        signal.signal(signal.SIGHUP, lambda *_: setattr(server, "should_exit", True))
    try:
        bench.worker.start()
        ready(f"http://{LOOPBACK}:{port}/?token={token}")
        await server.serve([listener])
    finally:
        await bench.cancel()
        await bench.worker.stop()
