"""Figures as people read them."""


def percent(share: float, digits: int = 1) -> str:
    """Never rounds some to none, or most to all."""
    least = 10.0**-digits
    if 0 < 100 * share < least:
        return f"<{least:g}%"
    if 100 - least < 100 * share < 100:
        return f">{100 - least:g}%"
    return "0%" if share == 0 else f"{share:.{digits}%}"


def figure(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{int(value):,}" if value == int(value) else f"{value:,.3f}"


def rows_of(count: int, rows: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'} ({percent(count / rows)})"
