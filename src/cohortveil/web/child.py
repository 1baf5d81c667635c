"""The process that does the work. It reads one order a line, and answers with lines of news and one result.

An empty line asks it to stop at the next stage.
"""

import json
import os
import shutil
import sys
import threading
from queue import SimpleQueue
from typing import Any

from cohortveil.runtime import fault
from cohortveil.runtime.progress import listening


def main(workspace: str) -> None:
    answers, lock, orders = os.fdopen(os.dup(1), "w"), threading.Lock(), SimpleQueue[str]()
    stopping = threading.Event()
    os.dup2(2, 1)  # What a library prints is no answer.

    def say(**message: Any) -> None:
        line = json.dumps(message, allow_nan=False)
        with lock:
            print(line, file=answers, flush=True)

    def hear(*progress: Any) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        say(news={"progress": progress})

    def listen() -> None:
        for line in sys.stdin:
            if line.strip():
                stopping.clear()
                orders.put(line)
            else:
                stopping.set()
        shutil.rmtree(workspace, ignore_errors=True)  # The server was killed, so nobody else will.
        os._exit(0)

    threading.Thread(target=listen).start()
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


if __name__ == "__main__":
    main(sys.argv[1])
