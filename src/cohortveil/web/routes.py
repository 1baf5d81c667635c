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
from cohortveil.web.editing import with_method, with_role, with_values
from cohortveil.web.guard import REPORT_POLICY
from cohortveil.web.names import OUT, PATIENT_PAGE, SPEC
from cohortveil.web.workspace import TooLarge, zip_files

Handler = Callable[[Bench, Request], Awaitable[Response | dict[str, Any] | None]]
"""It answers with a response, or else with the new state and anything that it adds to that."""

_MOST_JSON = 2**23
_PARTS = {"share": "share-for-researcher", "evidence": "evidence-for-privacy-officer", "private": "private-never-send"}
_BEARS_ON = {"release": ("release", "attack"), "compare": ("compare",)}
"""The tables of the spec on which only these results depend."""
_PAGES = {
    "report": ("release", REPORT),
    "attacks": ("release", ATTACK_REPORT),
    "comparison": ("compare", COMPARISON_REPORT),
    "patient": ("consent", PATIENT_PAGE),
}


class _Gone(BadInput):
    def __init__(self) -> None:
        super().__init__("That has not been made, or went when the settings changed.", remedy="Make it again.")


def routes(bench: Bench, token: str) -> Starlette:
    def route(method: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                answer = await handler(bench, request)
                return answer if isinstance(answer, Response) else JSONResponse(bench.state() | (answer or {}))
            except CohortveilError as error:
                return JSONResponse({"error": str(error)}, {TooLarge: 413, _Gone: 404}.get(type(error), 400))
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
        route("POST", "/set", _set),
        route("POST", "/role", _role),
        route("POST", "/method", _method),
        route("POST", "/pick", _pick),
        route("GET", "/download/spec", _spec),
        route("GET", "/download/example", _example),
        route("GET", "/download/{part}", _part),
        route("GET", "/page/{name}", _page),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=inner)])


async def _asked(request: Request, **kinds: type) -> dict[str, Any]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_JSON:
            raise TooLarge("the request", _MOST_JSON)
    try:
        asked = json.loads(body)
    except ValueError:
        asked = None
    if not isinstance(asked, dict) or not all(isinstance(asked.get(key), kind) for key, kind in kinds.items()):
        raise BadInput("The request is not one that the page sends.", remedy="Reload the page.")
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
    await bench.cancel("Cancelled. Nothing of this work was kept.")


async def _set(bench: Bench, request: Request) -> None:
    changes = (await _asked(request, changes=list))["changes"]
    outdated = {kind for keys, _ in changes for kind in _BEARS_ON.get(keys[0], bench.results)}
    bench.change(with_values(bench.spec, changes), bench.results.keys() - outdated)


async def _role(bench: Bench, request: Request) -> None:
    asked = await _asked(request, columns=list, role=str)
    actions = [(("columns", name, "action"), asked["action"]) for name in asked["columns"] if "action" in asked]
    spec = with_role(bench.spec, asked["columns"], asked["role"], also_fact=asked.get("also_fact") is True)
    bench.change(with_values(spec, actions))
    bench.undecided = [name for name in bench.undecided if name not in asked["columns"]]


async def _method(bench: Bench, request: Request) -> dict[str, Any]:
    name = (await _asked(request, name=str))["name"]
    spec, dropped = with_method(bench.spec, name)
    bench.change(spec)
    return {"dropped": dropped}


async def _pick(bench: Bench, request: Request) -> None:
    """The comparison stays: each of its figures is of a candidate's own spec."""
    name = (await _asked(request, name=str))["name"]
    choices = {each["name"]: each["choice"] for each in bench.results.get("compare", {}).get("candidates", ())}
    if not choices.get(name):
        raise _Gone
    bench.change(with_values(bench.spec, [((key,), value) for key, value in choices[name].items()]), ("compare",))


async def _spec(bench: Bench, request: Request) -> Response:
    files = bench.files()
    if len(files) == 1:
        return _download(files[0].read_bytes(), SPEC)
    return _download(zip_files(files[0].parent, filter(Path.is_file, files)), "spec.zip")


async def _example(bench: Bench, request: Request) -> Response:
    if not (bench.folder and bench.table.get("synthetic")):
        raise _Gone
    return _download((bench.folder / bench.table["name"]).read_bytes(), bench.table["name"])


async def _part(bench: Bench, request: Request) -> Response:
    part, folder = request.path_params["part"], bench.outputs.get("release")
    if part not in _PARTS or folder is None:
        raise _Gone
    files = sorted(filter(Path.is_file, (folder / OUT / part).rglob("[!.]*")))
    return _download(await run_in_threadpool(zip_files, folder / OUT, files), f"{_PARTS[part]}.zip")


async def _page(bench: Bench, request: Request) -> Response:
    kind, name = _PAGES.get(request.path_params["name"], ("", ""))
    if kind not in bench.outputs or not (file := bench.outputs[kind] / OUT / name).is_file():
        raise _Gone
    return HTMLResponse(file.read_bytes(), headers={"Content-Security-Policy": REPORT_POLICY})


def _download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")
