"""The process that does the work. It answers each order with messages of news and then one result, all in JSON."""

import json
import os
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from cohortveil.runtime import fault
from cohortveil.runtime.progress import listening
from cohortveil.runtime.system import leave_console, remove_folder

STOP = b"stop"
"""In place of an order, it asks the work to stop at its next stage."""


def main(workspace: Path, incoming: Connection, answers: Connection) -> None:
    lock, orders, stopping = threading.Lock(), SimpleQueue[bytes](), threading.Event()
    leave_console()
    console, silence = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # The libraries' warnings can quote values.
        os.dup2(silence, stream)
    os.environ["TMPDIR"] = tempfile.tempdir = str(workspace)

    def say(**message: Any) -> None:
        with lock, suppress(OSError):  # If the server has gone, `listen` ends this process.
            answers.send_bytes(json.dumps(message, allow_nan=False).encode())

    def hear(*progress: Any) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        say(news={"progress": progress})

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                if (message := incoming.recv_bytes()) == STOP:
                    stopping.set()
                else:
                    stopping.clear()
                    orders.put(message)
        try:  # The server was killed, so nobody else will remove the copies.
            os.chdir(workspace.parent)
            if warning := remove_folder(workspace):
                os.write(console, f"{warning}\n".encode())
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    from cohortveil.web.orders import Order
    from cohortveil.web.tasks import TASKS

    while True:
        order = json.loads(orders.get())
        try:
            os.chdir(order.pop("folder"))
            with listening(hear):
                result = TASKS[order.pop("kind")](Order(**order, tell=lambda early: say(news={"early": early})))
            os.chdir(workspace)
            say(result=result)
        except BaseException as error:  # A panic in polars is not an Exception.
            os.chdir(workspace)
            failure = fault(error)
            say(problem=failure.problem, where=failure.where, remedy=failure.remedy)
