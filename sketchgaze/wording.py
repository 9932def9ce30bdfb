"""Numbers and lists as a sentence or a table cell has them."""

import math
from collections.abc import Callable, Iterable

UNKNOWN = "–"
Format = Callable[[float], str]


def fixed(digits: int) -> Format:
    def written(value: float) -> str:
        return f"{round(value, digits) + 0.0:,.{digits}f}".replace("-", "−") if math.isfinite(value) else UNKNOWN

    return written


whole, tenths, hundredths = fixed(0), fixed(1), fixed(2)


def percent(fraction: float) -> str:
    return f"{tenths(100 * fraction)}%" if math.isfinite(fraction) else UNKNOWN


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else fixed(3)(p)


def p_equals(p: float) -> str:
    """`p = 0.012`, or `p < 0.001`."""
    return f"p {'= ' * (p >= 0.001)}{p_value(p)}"


def estimate(value: float, low: float, high: float, form: Format, lead: str = "") -> str:
    """`0.61 (0.58 to 0.64)`, or the value alone. An interval of no width only says that nothing varied."""
    return f"{form(value)} ({lead}{form(low)} to {form(high)})" if low < high else form(value)


def span(values: Iterable[float], form: Format) -> str:
    """`2 to 5`, or `2` if all are that."""
    known = [value for value in values if math.isfinite(value)]
    if not known:
        return UNKNOWN
    low, high = form(min(known)), form(max(known))
    return low if low == high else f"{low} to {high}"


def pluralize(count: float, one: str, many: str = "") -> str:
    return f"{whole(count)} {one if count == 1 else many or one + 's'}"


def listed(items: Iterable[str], joint: str = "and") -> str:
    *rest, last = list(items) or [""]
    return f"{', '.join(rest)} {joint} {last}" if rest else last


def some(items: Iterable[str], other: str, most: int = 5) -> str:
    """`a, b and 7 other levels`: a list of at most `most` entries. `other` names one of the rest."""
    every = list(items)
    return listed(every if len(every) <= most else [*every[: most - 1], pluralize(len(every) - most + 1, other)])


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")
