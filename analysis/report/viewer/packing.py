"""Numbers as short text, which `assets/data.js` reads, and choosing what to keep when not everything fits."""

import base64
import json
import zlib
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

MAX_PROBES = 64
_LARGEST = 2**31 - 1
_MISSING = -(2**31)


def as_text(data: bytes) -> str:
    """Base64, which can end no script element, whatever the data says."""
    return base64.b64encode(data).decode()


def pack(values: ArrayLike) -> str:
    """Rounded to whole numbers; NaN is kept. The nearer they are to 0, the shorter the text."""
    numbers = np.asarray(values)
    if numbers.dtype.kind == "f":
        numbers = np.nan_to_num(numbers.round().clip(-_LARGEST, _LARGEST), nan=_MISSING)
    signed = numbers.astype("<i4")
    zigzag = ((signed << 1) ^ (signed >> 31)).view("<u4")
    planes = max(1, (int(zigzag.max(initial=0)).bit_length() + 7) // 8)
    # Each byte plane has its own statistics.
    return deflated_runs(bytes([planes]) + zigzag.view(np.uint8).reshape(-1, 4).T[:planes].tobytes())


def deflated_runs(data: bytes) -> str:
    """Noise and ink have no repeats worth a search, so runs alone are looked for."""
    deflater = zlib.compressobj(memLevel=6, strategy=zlib.Z_RLE)
    return as_text(deflater.compress(data) + deflater.flush())


def deflated(value: object) -> str:
    return as_text(zlib.compress(json.dumps(value).encode()))


def spread(count: int) -> list[int]:
    """`range(count)` in an order of which every beginning is spread evenly over the whole."""
    return np.argsort(np.arange(count) * (5**0.5 - 1) / 2 % 1, kind="stable").tolist()


def while_room(order: list[int], line_of: Callable[[int], str], budget_bytes: float) -> list[str]:
    """A line for each item, by its number. They are made in `order`, and those past the budget are ""."""
    lines = [""] * len(order)
    for at in order:
        line = line_of(at)
        budget_bytes -= len(line)
        if budget_bytes < 0:
            break
        lines[at] = line
    return lines


def best_that_fits(order: list[int], makers: list[Callable[[int], str]], budget_bytes: float) -> tuple[int, list[str]]:
    """The number of the first maker whose lines all fit, and these; failing that, the last one and `while_room`."""
    count = len(order)
    probes = order[: min(max(12, count // 50), MAX_PROBES)]
    for number, line_of in enumerate(makers[:-1]):
        known = {at: line_of(at) for at in probes}
        # Short of a certain fit, leave a margin: finding out at the last item would cost a second pass.
        margin = 1.0 if len(probes) == count else 1.05
        if margin * sum(map(len, known.values())) * count <= budget_bytes * len(probes):
            lines = [known[at] if at in known else line_of(at) for at in range(count)]
            if sum(map(len, lines)) <= budget_bytes:
                return number, lines
    return len(makers) - 1, while_room(order, makers[-1], budget_bytes)
