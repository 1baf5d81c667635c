"""How compiled code sees a kernel's arguments. Imported only when the cache has no machine code.

A named tuple is a pointer into the words that `jit.py` packs. numba's own would be copied field by field at each call
of a helper: hundreds of words, and more code to compile than the helper's own.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.types.containers import BaseTuple, Tuple
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

_WORD = ir.IntType(64)
_SIZE, _ITEM_SIZE, _DATA, _SHAPE, _STRIDES = range(2, 7)  # Fields of numba's arrays. The first two serve its runtime.
_BEYOND_ANY_LENGTH = 2**56


class Fields(types.Type):
    """Fields that lie one after another, and can be read by name."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"Fields{fields}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return "Fields", ()  # Keeps symbols short. numba numbers each function, so they still differ.


def type_of(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    if isinstance(value, tuple):
        items = [type_of(item) for item in value]
        names = getattr(value, "_fields", None)
        return Fields(dict(zip(names, items, strict=True))) if names else Tuple(items)
    return types.float64 if isinstance(value, float) else types.int64


def words_in(*kinds: Any) -> int:
    total = 0
    for kind in kinds:
        if isinstance(kind, Fields):
            total += words_in(*kind.fields.values())
        elif isinstance(kind, BaseTuple):
            total += words_in(*kind)
        else:
            total += _SHAPE + 2 * kind.ndim if isinstance(kind, types.Array) else 1
    return total


@register_model(Fields)
class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Fields) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@infer_getattr
class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = Fields

    def generic_resolve(self, kind: Fields, name: str) -> Any:
        return kind.fields.get(name)


def _field(context: Any, builder: Any, kind: Fields, start: Any, name: str) -> Any:
    earlier = list(kind.fields.values())[: list(kind.fields).index(name)]
    return _read(context, builder, kind.fields[name], start, words_in(*earlier))


def _read(context: Any, builder: Any, kind: Any, start: Any, offset: int) -> Any:
    if isinstance(kind, Fields):
        return builder.gep(start, [_WORD(offset)], inbounds=True)
    if isinstance(kind, BaseTuple):
        kinds = list(kind)
        items = [_read(context, builder, item, start, offset + words_in(*kinds[:at])) for at, item in enumerate(kinds)]
        return context.make_tuple(builder, kind, items)
    form = context.get_value_type(kind)
    if not isinstance(kind, types.Array):
        return _load(builder, start, offset, form)
    # Word by word, as LLVM forgets what it was told about a load that it has to split.
    array = form(None)
    for at in (_SIZE, _ITEM_SIZE, _DATA):
        array = builder.insert_value(array, _load(builder, start, offset + at, form.elements[at]), at)
    for axis in range(kind.ndim):
        length = _load(builder, start, offset + _SHAPE + axis, _WORD)
        length.set_metadata("range", builder.module.add_metadata([_WORD(0), _WORD(_BEYOND_ANY_LENGTH)]))
        stride = _load(builder, start, offset + _SHAPE + kind.ndim + axis, _WORD)
        array = builder.insert_value(builder.insert_value(array, length, [_SHAPE, axis]), stride, [_STRIDES, axis])
    return array


def _load(builder: Any, start: Any, offset: int, form: Any) -> Any:
    value = builder.load(builder.bitcast(builder.gep(start, [_WORD(offset)], inbounds=True), form.as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


lower_getattr_generic(Fields)(_field)
