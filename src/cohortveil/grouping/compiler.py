"""Has numba turn a kernel into self-contained machine code. Imported only when the cache has none.

numba only translates, and LLVM then optimizes the whole kernel once. Left to itself, numba would optimize and emit each
helper alone, and again inside each of its callers.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.types.misc import VarArg, unliteral
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from cohortveil.grouping.arguments import Fields, type_of, words_in

_C_LIBRARY = {"log", "exp", "pow", "sqrt"}


def compile_kernel(
    function: Callable[..., int],
    arguments: tuple[Any, ...],
    helpers: list[tuple[Callable[..., Any], bool]],
    machine: Any,
    entry_name: str,
) -> bytes:
    """An object file with one function, `entry_name(result, exception, arguments)`, which returns 0 on success."""

    def entry(packed: Any) -> int:
        return function(*packed.arguments)

    with global_compiler_lock:
        for callee, inline in [*helpers, (function, True)]:
            _register(callee, inline)
        translated = _translate(entry, False, (Fields({"arguments": type_of(arguments)}),), types.int64)
        module = translated.library.with_callees()
    module.get_function(translated.fndesc.mangled_name).name = entry_name
    for symbol in module.functions:
        if not symbol.is_declaration:
            symbol.linkage = "external" if symbol.name == entry_name else "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_unrolling = False  # Most loops run over a few columns. Unrolled, they take longer to compile and run.
    builder = binding.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    for symbol in module.functions:
        if symbol.is_declaration and not symbol.name.startswith("llvm.") and symbol.name not in _C_LIBRARY:
            raise TypeError(f"{function.__name__} needs {symbol.name}, which only numba's runtime has")
    return bytes(machine.emit_object(module))


@cache
def _register(function: Callable[..., Any], inline: bool) -> None:
    """Let compiled code call the function, with arguments by position."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
            return None if named else _translate(function, inline, tuple(map(unliteral, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = _translate(function, inline, signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, VarArg(types.Any))(call)


@cache
def _translate(function: Callable[..., Any], inline: bool, arguments: tuple[Any, ...], result: Any = None) -> Any:
    flags = compiler.Flags()
    flags.nrt = False  # Without the runtime there is no reference counting, which would otherwise dominate small calls.
    flags.error_model = "numpy"
    flags.forceinline = inline
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    target = cpu_target.target_context
    library = _Translation(target.codegen(), function, arguments)
    return compiler.compile_extra(cpu_target.typing_context, target, function, arguments, result, flags, {}, library)


class _Translation(codegen.CPUCodeLibrary):  # type: ignore[misc]
    """One function's LLVM code, neither optimized nor joined to that of its callees."""

    def __init__(self, owner: Any, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        super().__init__(owner, function.__name__)
        self._kinds = {
            f"arg.{name}": kind for name, kind in zip(function.__code__.co_varnames, arguments, strict=False)
        }

    def add_ir_module(self, module: Any) -> None:
        """Tells LLVM that packed fields are always there and never written, so that it reads them outside loops."""
        for function in module.functions:
            for argument in function.args:
                if isinstance(kind := self._kinds.get(argument.name), Fields):
                    argument.add_attribute("noalias")
                    argument.attributes.dereferenceable = 8 * words_in(kind)
                    argument.attributes.align = 8
        super().add_ir_module(module)

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self) -> Any:
        libraries = [self]
        for library in libraries:  # The list grows. numba's own libraries already hold their callees.
            if isinstance(library, _Translation):
                libraries += [each for each in dict.fromkeys(library._linking_libraries) if each not in libraries]
        module = self._final_module.clone()
        for library in libraries[1:]:
            module.link_in(library._get_module_for_linking(), preserve=True)
        return module
