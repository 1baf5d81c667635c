"""Kernels: numba compiles each once, and later runs load its machine code without importing numba.

Importing numba and filling its registries costs more than grouping 100,000 rows does, even with its own cache, which
also misses edits to a helper in another file. A kernel takes C-ordered arrays, numbers and named tuples of those, and
returns a whole number. It reads the tuples' fields by name, passes arguments to helpers by position, allocates nothing
and runs without the interpreter's lock. Floating point is strict, so the result does not depend on the processor's
vector width.
"""

import contextlib
import ctypes
import gc
import hashlib
import os
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from cohortveil.runtime import announce
from cohortveil.storage.files import replace_file

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])

ENTRY = "cohortveil_kernel"
_NATIVE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_DIGEST_BYTES = 32
_llvm = threading.Lock()
_helpers: list[tuple[Callable[..., Any], bool]] = []


def helper(function: F) -> F:
    """Lets kernels call this function. It must live in this package or in the file of the kernel that calls it."""
    _helpers.append((function, False))
    return function


def inlined(function: F) -> F:
    """A helper that is small or hot enough to be copied into each caller."""
    _helpers.append((function, True))
    return function


def kernel(function: Callable[P, int]) -> Callable[P, int]:
    loaded: dict[str, Any] = {}

    @wraps(function)
    def call(*arguments: P.args, **_: P.kwargs) -> int:
        words: list[int] = []
        layout = _pack(arguments, words)
        if layout not in loaded:
            with _llvm:
                if layout not in loaded:
                    loaded[layout] = _link(_machine_code(function, arguments, layout))
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        if loaded[layout](ctypes.byref(result), ctypes.byref(exception), struct.pack(f"{len(words)}q", *words)):
            raise RuntimeError(f"the kernel {function.__name__} failed")
        return result.value

    return call


def _pack(value: Any, words: list[int]) -> str:
    """Lay a value out as numba holds it in memory, in 64-bit words, and name its type."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("a kernel takes C-ordered arrays")
        words += (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        return f"{value.dtype.char}{value.ndim}"
    if isinstance(value, tuple):
        return f"({','.join([_pack(item, words) for item in value])})"
    if isinstance(value, float):
        words += struct.unpack("q", struct.pack("d", value))
        return "float"
    words.append(value.__index__())
    return "int"


def _machine_code(function: Callable[..., int], arguments: tuple[Any, ...], layout: str) -> bytes:
    import llvmlite

    own_source = Path(function.__code__.co_filename).read_bytes()
    checked = os.environ.get("NUMBA_BOUNDSCHECK", "")
    build = repr((own_source, _shared_sources(), layout, _processor(), sys.platform, llvmlite.__version__, checked))
    name = f"{function.__name__}-{hashlib.sha256(build.encode()).hexdigest()[:24]}.kernel"
    for folder in _cache_folders():
        with contextlib.suppress(OSError):
            stored = (folder / name).read_bytes()
            if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
                return stored[_DIGEST_BYTES:]

    announce("Compiling for this computer (first run only)")
    with _collector_paused():
        from cohortveil.grouping.compiler import compile_kernel

        code = compile_kernel(function, arguments, _helpers, _machine(), ENTRY)
    for folder in _cache_folders():
        with contextlib.suppress(OSError):  # With nowhere to keep it, the next run compiles again.
            folder.mkdir(parents=True, exist_ok=True)
            replace_file(folder / name, hashlib.sha256(code).digest() + code, 0o666)  # Others may be reading it.
            break
    return code


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """numba makes very many small objects, and searching them for garbage takes a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _cache_folders() -> Iterator[Path]:
    if chosen := os.environ.get("COHORTVEIL_CACHE"):
        yield Path(chosen)
        return
    yield Path(__file__).with_name("__pycache__")
    from platformdirs import user_cache_path

    yield user_cache_path("cohortveil")


@cache
def _shared_sources() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(
        b"".join(source for source in sources if any(word in source for word in (b"inlined", b"helper", b"numba")))
    ).hexdigest()


@cache
def _processor() -> tuple[str, str]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def _machine() -> Any:
    from llvmlite import binding

    cpu, features = _processor()
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(cpu, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)


def _link(code: bytes) -> Any:
    from llvmlite import binding

    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    native: Any = _NATIVE(engine.get_function_address(ENTRY))
    native.engine = engine  # The code lives as long as its engine.
    return native
