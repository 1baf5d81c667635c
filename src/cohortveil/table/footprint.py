"""An estimate of the memory that work on a table takes, made before any of it is held."""

from cohortveil.core.memory import require_room

# From the peaks of `cluster` on ten million rows.
_BYTES_A_ROW, _BYTES_A_TYPED_CELL = 120, 12


def require_room_for(rows: int, where: str, typed: int = 1, widest: float = 0) -> None:
    """`typed` columns are held as codes, and the others are read one at a time; the `widest` takes so many bytes."""
    needed = rows * (_BYTES_A_ROW + _BYTES_A_TYPED_CELL * typed) + 2 * widest
    require_room(needed, where, f"A table of about {float(f'{rows:.2g}'):,.0f} rows")
