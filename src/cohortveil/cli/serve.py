"""The `serve` command."""

import threading
import webbrowser
from json import dumps
from typing import Annotated

from cyclopts import Parameter

from cohortveil.cli.app import Json, app
from cohortveil.runtime import import_extra


@app.command(sort_key=0.2)
def serve(
    *,
    port: Annotated[int, Parameter(help="The port on this computer; by default any free one.")] = 0,
    no_browser: Annotated[bool, Parameter(help="Print the link, and open no browser.")] = False,
    json: Json = False,
) -> None:
    """Do the same work in a web page on this computer."""
    for library in ("starlette", "uvicorn"):
        import_extra(library, "web", "cohortveil serve")

    from cohortveil.web import server

    def ready(link: str) -> None:
        words = (
            f"The workbench is at {link}\n"
            "Keep that link to yourself. Download what you need, then press Ctrl-C here: that removes every copy."
        )
        print(dumps({"url": link}) if json else words, flush=True)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

    server.serve(port, ready)
