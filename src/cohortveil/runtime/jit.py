"""Kernels: hot loops that numba compiles on first use, and keeps in its cache for later runs.

A kernel takes arrays, numbers and named tuples of those, by position, and runs without the interpreter's lock. Floating
point is strict, so the result does not depend on the processor's vector width.

numba's cache sees only a kernel's own file, and trusts what it reads back. So each kernel has a folder that is named by
a hash of all that goes into its machine code, and holds a checksum.
"""

import gc
import hashlib
import os
import pickle
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, ParamSpec, TypeVar

import numpy as np

from cohortveil.runtime import announce
from cohortveil.runtime.caps import ulimits

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_ROOM_TO_START = 2**27
_OWN_SOURCE = pkgutil.get_data(__name__, Path(__file__).name)
_is_inlined: dict[Callable[..., Any], bool] = {}
_loading = threading.Lock()


def helper(function: F) -> F:
    """Lets kernels call this function."""
    _is_inlined[function] = False
    return function


def inlined(function: F) -> F:
    """A helper that is small or hot enough to be copied into each caller."""
    _is_inlined[function] = True
    return function


def by_reference(fields: T) -> T:
    """In a kernel, a named tuple as one pointer. Each helper would copy the tuple, and count references to its arrays.

    numba still counts references, slowly, in a helper that calls one that is not `inlined`, and often where an array
    has a local name. So what runs for each row or step calls only `inlined` helpers, and reads fields as it needs them.
    """
    return fields


def kernel(function: Callable[P, int]) -> Callable[P, int]:
    loaded: dict[tuple[Any, ...], Callable[..., int]] = {}

    @wraps(function)
    def call(*arguments: P.args, **_: P.kwargs) -> int:
        import numba

        signature = tuple(map(numba.typeof, arguments))
        if signature not in loaded:
            with _loading:
                if signature not in loaded:
                    loaded[signature] = _load(function, signature, arguments)
        return loaded[signature](*arguments)

    return call


def _load(function: Any, signature: tuple[Any, ...], arguments: tuple[Any, ...]) -> Callable[..., int]:
    import numba

    _start_numba()
    for each in list(_is_inlined):
        _register(each)
    tools = sys.version, numba.__version__, np.__version__, os.environ.get("NUMBA_BOUNDSCHECK"), _OWN_SOURCE
    key = repr((tools, signature, list(_layout(arguments)), list(_ingredients(function, set()))))
    name = f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"
    with suppress(Exception):  # The cache only saves time. A fault in the kernel itself comes up again below.
        return _through_cache(function, signature, _cache_folder() / name)
    return _compile(function, signature, "each run, until COHORTVEIL_CACHE names a writable folder")


def _compile(function: Any, signature: tuple[Any, ...], when: str, **options: bool) -> Callable[..., int]:
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            announce(f"Compiling for this computer ({when})")

        def on_end(self, _: object) -> None:
            pass

    collecting = gc.isenabled()
    gc.disable()  # numba makes very many small objects, and searching them for garbage takes a tenth of its time.
    try:
        with event.install_listener("numba:compile", Announcer()):
            return numba.njit(signature, nogil=True, **_OPTIONS, **options)(function)
    finally:
        if collecting:
            gc.enable()


def _cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("COHORTVEIL_CACHE") or user_cache_path("cohortveil")).absolute()


def _through_cache(function: Any, signature: tuple[Any, ...], folder: Path) -> Callable[..., int]:
    """numba keeps machine code beside a function's file. An empty one stands in, as ours may be zipped or read-only."""
    import numba

    def stored() -> list[Path]:
        return sorted(folder.rglob("*.nb[ic]"))

    def checksum() -> bytes:
        return hashlib.sha256(b"".join(path.read_bytes() for path in stored())).digest()

    def is_sound() -> bool:
        return seal.exists() and seal.read_bytes() == checksum()

    folder.mkdir(parents=True, exist_ok=True)
    stand_in, seal = folder / "kernel.py", folder / "checksum"
    stand_in.open("a").close()  # Fails if nothing can be kept here, and leaves the file's date as it is.
    if not is_sound():
        for path in stored():
            path.unlink(missing_ok=True)
    moved = FunctionType(function.__code__.replace(co_filename=str(stand_in), co_firstlineno=1), function.__globals__)
    chosen, numba.config.CACHE_DIR = numba.config.CACHE_DIR, ""  # A folder chosen for numba would have no checksum.
    try:
        compiled = _compile(moved, signature, "first run only", cache=True)
    finally:
        numba.config.CACHE_DIR = chosen
    if not is_sound():
        seal.write_bytes(checksum())
    return compiled


def _layout(value: Any) -> Iterator[object]:
    """The order of named tuples' fields, which their numba types do not show."""
    if isinstance(value, tuple):
        yield type(value), getattr(value, "_fields", ())
        for item in value:
            yield from _layout(item)


def _ingredients(function: Any, seen: set[Any]) -> Iterator[object]:
    """A function's code, and each helper and value that it names. All as loaded: a file may have changed since."""
    yield function.__module__, function.__qualname__, _is_inlined.get(function)
    if function in seen:
        return
    seen.add(function)
    codes = [function.__code__]
    for code in codes:  # The list grows by inner functions.
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        yield code.co_code, code.co_names, code.co_varnames, constants
    names = [name for code in codes for name in code.co_names]
    values = [function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    values += map(function.__globals__.get, names)
    modules: set[ModuleType] = {np}
    for value in values:  # The list grows by what may be asked of each module.
        if isinstance(value, ModuleType):
            yield value.__name__
            values += [] if value in modules else map(vars(value).get, names)
            modules.add(value)
        elif isinstance(value, FunctionType) and value in _is_inlined:
            yield from _ingredients(value, seen)
        else:
            yield pickle.dumps(value), getattr(value, "_fields", ()), list(_layout(value))


@cache
def _register(function: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(forceinline=_is_inlined[function], **_OPTIONS)(function)


@cache
def _start_numba() -> None:
    # numba loads scipy's OpenBLAS, which asks for memory for ever if it is denied.
    if any(cap.limit - cap.used < _ROOM_TO_START for cap in ulimits().values()):
        raise MemoryError

    from numba import types
    from numba.experimental import structref
    from numba.extending import overload

    @structref.register
    class Reference(types.StructRef):  # type: ignore[misc]
        pass

    @cache
    def constructor(names: tuple[str, ...]) -> Any:
        proxy = type("Proxy", (structref.StructRefProxy,), {})
        structref.define_constructor(proxy, Reference, names)
        return proxy

    def implement(fields: Any) -> Any:
        construct = constructor(fields.fields)
        return lambda fields: construct(*fields)

    overload(by_reference, strict=False)(implement)
