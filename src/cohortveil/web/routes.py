"""What the page may ask for. No request names a path on the disk."""

import json
from collections.abc import Awaitable, Callable
from mimetypes import add_type
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cohortveil.folder.layout import ATTACK_REPORT, COMPARISON_REPORT, REPORT
from cohortveil.runtime import BadInput, CohortveilError, fault
from cohortveil.web.bench import Bench
from cohortveil.web.decisions import decide
from cohortveil.web.guard import REPORT_POLICY
from cohortveil.web.messages import say
from cohortveil.web.names import OUT, PATIENT_PAGE, SPEC, list_companions
from cohortveil.web.workspace import TooLarge, zip_files

Handler = Callable[[Bench, Request], Awaitable[Response | dict[str, Any] | None]]
"""It answers with a response, or else with the new state and anything that it adds to that."""

_MOST_JSON = 2**23
_NOT_THE_PAGES = BadInput("The request is not one that the page sends.", remedy="Reload the page.")
_DOWNLOADS = {
    "share": ("release", "share", "share-for-researcher.zip"),
    "report": ("release", REPORT, "report-for-privacy-officer.html"),
    "attacks": ("release", ATTACK_REPORT, "attacks-for-privacy-officer.html"),
    "release": ("release", "", "whole-release-never-send.zip"),
    "comparison": ("compare", COMPARISON_REPORT, "comparison.html"),
    "comparison-files": ("compare", "", "comparison-never-send.zip"),
}
_PAGES = {
    "report": ("release", REPORT),
    "attacks": ("release", ATTACK_REPORT),
    "comparison": ("compare", COMPARISON_REPORT),
    "earlier": ("earlier", REPORT),
    "patient": ("consent", PATIENT_PAGE),
}


class _Gone(BadInput):
    def __init__(self) -> None:
        super().__init__("That has not been made.", remedy="Make it first.")


def routes(bench: Bench, token: str) -> Starlette:
    def route(method: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                answer = await handler(bench, request)
                return answer if isinstance(answer, Response) else JSONResponse(bench.state() | (answer or {}))
            except CohortveilError as error:
                return JSONResponse({"error": say(error)}, {TooLarge: 413, _Gone: 404}.get(type(error), 400))
            except OSError as error:
                return JSONResponse({"error": f"The workspace cannot be used ({error.strerror})."}, 507)
            except Exception as error:
                return JSONResponse({"error": str(fault(error))}, 500)

        return Route(path, endpoint, methods=[method])

    add_type("text/javascript", ".js")  # Windows may say otherwise, and then no module loads.
    inner = [
        route("GET", "/state", _state),
        route("PUT", "/upload", _upload),
        route("POST", "/start/{kind}", _start),
        route("POST", "/cancel", _cancel),
        route("POST", "/{name}", _decide),
        route("GET", "/download/spec", _spec),
        route("GET", "/download/example", _example),
        route("GET", "/download/{part}", _part),
        route("GET", "/page/{name}", _page),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=inner)])


async def _asked(request: Request) -> dict[str, Any]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_JSON:
            raise TooLarge("the request", _MOST_JSON)
    try:
        asked = json.loads(body)
    except ValueError:
        asked = None
    if not isinstance(asked, dict):
        raise _NOT_THE_PAGES
    return asked


async def _state(bench: Bench, request: Request) -> None:
    """The state is the whole answer."""


async def _upload(bench: Bench, request: Request) -> None:
    size = request.headers.get("content-length", "")
    if not size.isdecimal() or "transfer-encoding" in request.headers:
        raise BadInput("An upload must state its length.")
    await bench.workspace.receive(request.query_params.get("name", ""), int(size), request.stream())


async def _start(bench: Bench, request: Request) -> None:
    await bench.start(request.path_params["kind"], await _asked(request))


async def _cancel(bench: Bench, request: Request) -> None:
    await bench.cancel("Cancelled. What you had before is as it was.")


async def _decide(bench: Bench, request: Request) -> dict[str, Any]:
    asked = await _asked(request)
    try:
        return decide(bench, request.path_params["name"], asked)
    except (LookupError, TypeError, ValueError):
        raise _NOT_THE_PAGES from None


async def _spec(bench: Bench, request: Request) -> Response:
    project = bench.project
    toml, files = project.spec.to_toml().encode(), [project.folder / name for name in list_companions(project.spec)]
    if not files:
        return _download(toml, SPEC)
    return _download(zip_files(project.folder, filter(Path.is_file, files), {SPEC: toml}), "spec.zip")


async def _example(bench: Bench, request: Request) -> Response:
    if not (data := bench.project.data)["synthetic"]:
        raise _Gone
    return _download((bench.project.folder / data["name"]).read_bytes(), data["name"])


async def _part(bench: Bench, request: Request) -> Response:
    kind, part, name = _DOWNLOADS.get(request.path_params["part"], ("", "", ""))
    if kind not in bench.kept or not (path := (folder := bench.kept[kind].output / OUT) / part).exists():
        raise _Gone
    if path.is_file():
        return _download(path.read_bytes(), name)
    files = sorted(filter(Path.is_file, path.rglob("[!.]*")))
    return _download(await run_in_threadpool(zip_files, folder, files, {}), name)


async def _page(bench: Bench, request: Request) -> Response:
    kind, name = _PAGES.get(request.path_params["name"], ("", ""))
    if kind not in bench.kept or not (file := bench.kept[kind].output / OUT / name).is_file():
        raise _Gone
    return HTMLResponse(file.read_bytes(), headers={"Content-Security-Policy": REPORT_POLICY})


def _download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")
