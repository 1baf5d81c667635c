"""Has numba turn a kernel into self-contained machine code. Imported only when the cache has none."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.extending import register_jitable

# Without the runtime there is no reference counting, which would otherwise dominate small calls.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_C_LIBRARY = {"log", "exp", "pow", "sqrt"}
_registered: set[Callable[..., Any]] = set()


def compile_kernel(
    function: Callable[..., int],
    arguments: tuple[Any, ...],
    helpers: list[tuple[Callable[..., Any], bool]],
    machine: Any,
    entry_name: str,
) -> bytes:
    """An object file with one function, `entry_name(result, exception, arguments)`, which returns 0 on success."""
    for callee, inline in [*helpers, (function, True)]:
        if callee not in _registered:
            register_jitable(forceinline=inline, **_OPTIONS)(callee)
            _registered.add(callee)

    def entry(packed: Any) -> int:
        return function(*packed[0])

    compiled = numba.njit(numba.int64(numba.types.CPointer(_type_of(arguments))), **_OPTIONS)(entry)
    (signature,) = compiled.signatures
    module = binding.parse_assembly(compiled.inspect_llvm(signature))
    module.get_function(compiled.overloads[signature].fndesc.mangled_name).name = entry_name
    for symbol in module.functions:
        if not symbol.is_declaration:
            symbol.linkage = "external" if symbol.name == entry_name else "internal"
        elif not symbol.name.startswith("llvm.") and symbol.name not in _C_LIBRARY:
            raise TypeError(f"{function.__name__} needs {symbol.name}, which only numba's runtime has")
    # Now that nothing else can call the helpers, LLVM drops the many array fields that they never read.
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


def _type_of(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types([_type_of(item) for item in value], type(value))
    return numba.float64 if isinstance(value, float) else numba.int64
