"""SVG line drawings.

Qt draws only part of SVG, and the rest wrongly without a word. So it never sees the file, only a copy of its shapes
with the settings that it draws as a browser does. Anything else that would show is refused, and no link is followed.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from PIL import Image

from sketchgaze.errors import InputError
from sketchgaze.stimuli.qt import call_qt

MAX_FILE_BYTES = 2_000_000
_NAMESPACE = "{http://www.w3.org/2000/svg}"
_SHAPES = ("g", "path", "line", "polyline", "polygon", "rect", "circle", "ellipse")
_UNSEEN = ("title", "desc", "metadata", "defs", "style", "clipPath", "marker", "linearGradient", "radialGradient")
_PX_PER_UNIT = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4}

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LISTED = rf"(?>{_NUMBER})[,\s]*"
_LENGTH = f"{_NUMBER}(px)?"
_COLOUR = r"(?!None|NONE)[a-zA-Z]+|#([\da-fA-F]{3}){1,2}|rgb\(\s*\d+%?\s*(,\s*\d+%?\s*){2}\)"
_TRANSFORMS = "|".join(
    rf"{name}\s*\(\s*({_LISTED}){{{count}}}"
    for name, count in [("matrix", 6), ("(translate|scale)", "1,2"), ("rotate", 3), ("(rotate|skewX|skewY)", 1)]
)
# The settings that Qt gets, each with the values that it draws rightly.
_GEOMETRY = {
    **dict.fromkeys(("x", "y", "x1", "y1", "x2", "y2", "cx", "cy", "r", "rx", "ry", "width", "height"), _LENGTH),
    "d": r"[Mm][-+\d.eE,\sMmLlHhVvCcSsQqTtAaZz]*",
    "points": f"({_LISTED})*",
    "transform": rf"(({_TRANSFORMS})\)[,\s]*)*",
}
_PAINT = {
    **dict.fromkeys(("fill", "stroke", "color"), _COLOUR),
    **dict.fromkeys(("opacity", "fill-opacity", "stroke-opacity", "stroke-miterlimit"), _NUMBER),
    "stroke-width": _LENGTH,
    "stroke-linecap": "butt|round|square",
    "stroke-linejoin": "miter|round|bevel",
    "fill-rule": "nonzero|evenodd",
    "visibility": "visible|hidden",
}
_DRAWN = _GEOMETRY | _PAINT
# These change the look and Qt does not get them, so they must have no effect. All others change nothing of a shape.
_NOT_DRAWN = re.compile(
    "clip-path|mask|filter|marker.*|stroke-dasharray|vector-effect|paint-order|mix-blend-mode|background.*"
    "|transform-origin|transform-box|rotate|scale|translate|animation.*|systemLanguage"
)
_NO_EFFECT = "none|normal|transparent|white|#fff|#ffffff"
_POINT = rf"(?>{_NUMBER})[,\s]*{_NUMBER}"
_MOVE = rf"[Mm]\s*{_POINT}\s*"
_STAYS = rf"{_MOVE}(?:[lhvcsqt][-0.,\s]++|[Zz]\s*)+"
_REPEATS = rf"M\s*({_POINT})\s*(?:[LCSQT](?:[,\s]*\1)+\s*|[Zz]\s*)+"
_DOT = re.compile(f"(?:{_STAYS}|{_REPEATS})(?=[Mm]|$)")
_Rules = dict[str, list[tuple[int, str]]]


@dataclass(frozen=True)
class Svg:
    path: Path
    size_px: tuple[float, float]
    """As a browser would show it."""
    shapes: bytes
    """The copy for Qt."""

    def draw(self, size_px: tuple[int, int]) -> Image.Image:
        """Stretched to `size_px` on white, in mode RGB."""
        try:
            image = Image.frombytes("RGB", *call_qt("draw_svg", self.shapes, size_px), "raw", "RGBX")
        except InputError as error:
            raise _refusal(self.path, f"cannot be drawn whole ({error})") from None
        if image.getextrema() == ((255, 255),) * 3:
            raise _refusal(self.path, "would be blank: nothing in its frame shows on white")
        return image


def read_svg(path: Path) -> Svg:
    """Raise InputError, naming the cause, unless Qt can draw all of the file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"is over the limit of {MAX_FILE_BYTES:,} bytes for an SVG")
        content = path.read_bytes()
        if b"<?xml-stylesheet" in content:
            raise ValueError("refers to a style sheet in another file")
        root = ElementTree.fromstring(content)
        if _tag(root) != "svg" or "transform" in root.attrib:
            raise ValueError("has no plain <svg> as its outer element")
        size_px, view_box = _viewport(root)
        copy = Element("svg", xmlns=_NAMESPACE[1:-1], viewBox=" ".join(map(str, view_box)))
        # The root's paint is inherited, as a group's is.
        group = Element("g", {name: value for name, value in root.items() if name not in _GEOMETRY})
        group.extend(root)
        _copy(group, copy, _style_rules(root), {"fill": "black", "stroke": "none"})
    except (OSError, ElementTree.ParseError, LookupError, RecursionError) as error:
        raise _refusal(path, f"cannot be read ({getattr(error, 'strerror', None) or error})") from None
    except ValueError as error:
        raise _refusal(path, str(error)) from None
    return Svg(path, size_px, ElementTree.tostring(copy))


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(f"{path} {reason}. Save it as a PNG, or as an SVG of plain strokes and fills.")


def _tag(element: Element) -> str:
    return element.tag.removeprefix(_NAMESPACE)


def _viewport(root: Element) -> tuple[tuple[float, float], list[float]]:
    """The size in pixels, and the left, top, width and height of what fills it, in the drawing's own units."""
    stated = [re.fullmatch(f"({_NUMBER})([a-z]*)", root.get(side, "").strip()) for side in ("width", "height")]
    size_px = [float(found[1]) * _PX_PER_UNIT[found[2]] for found in stated if found and found[2] in _PX_PER_UNIT]
    box = [float(number) for number in re.findall(_NUMBER, root.get("viewBox", ""))] or [0, 0, *size_px]
    size_px = size_px if len(size_px) == 2 else box[2:]
    if len(box) != 4 or not all(1e-6 < side < 1e9 for side in (*size_px, *box[2:])):
        raise ValueError("states no size, in `viewBox` or in `width` and `height`")
    alignment = root.get("preserveAspectRatio", "xMidYMid")
    if alignment != "none":
        scale = (max if "slice" in alignment else min)(size_px[0] / box[2], size_px[1] / box[3])
        for at, axis in enumerate("xY"):
            margin = size_px[at] / scale - box[at + 2]
            box[at] -= 0 if f"{axis}Min" in alignment else margin if f"{axis}Max" in alignment else margin / 2
            box[at + 2] += margin
    return (size_px[0], size_px[1]), box


def _style_rules(root: Element) -> _Rules:
    """The declarations for each selector, each with its rank: a later one wins, and a class wins over a tag."""
    sheet = "".join(element.text or "" for element in root.iter() if _tag(element) == "style")
    rules: _Rules = {}
    for number, rule in enumerate(filter(str.strip, re.sub(r"(?s)/\*.*?(\*/|$)", "", sheet).split("}"))):
        selectors, _, declarations = rule.partition("{")
        for selector in map(str.strip, selectors.split(",")):
            if selector == "svg" or not re.fullmatch(r"\*|\.?[\w-]+", selector):
                raise ValueError(f"has the style rule {selector[:40]!r}, which cannot be followed")
            weight = 0 if selector == "*" else 2 if selector[0] == "." else 1
            rules.setdefault(selector, []).append((weight * len(sheet) + number, declarations))
    return rules


def _settings(element: Element, rules: _Rules) -> dict[str, str]:
    """Attributes, overruled by the style sheet, overruled by `style`."""
    selectors = ["*", _tag(element), *(f".{name}" for name in element.get("class", "").split())]
    matching = sorted(rule for selector in selectors for rule in rules.get(selector, []))
    style = ";".join([*(declarations for _, declarations in matching), element.get("style", "")])
    pairs = [*element.items(), *(declaration.partition(":")[::2] for declaration in style.split(";"))]
    # SVG-edit, with which Sketchy was drawn, writes "null" for what is not set.
    settings = {name.strip(): value.strip() for name, value in pairs if value.strip() not in ("", "null")}
    return {name: value for name, value in settings.items() if value != "inherit"}


def _copy(element: Element, parent: Element, rules: _Rules, inherited: dict[str, str]) -> None:
    tag, settings = _tag(element), _settings(element, rules)
    if tag in _UNSEEN or tag.startswith("{") or settings.get("display") == "none":  # "{" starts an editor's own.
        return
    paint = {name: settings.get(name, value) for name, value in inherited.items()}
    if fault := _unfaithful(tag, settings, paint):
        raise ValueError(f"has {fault}, which would not be drawn as a browser draws it")
    if tag == "path":  # Qt draws a dot for a lone move, and none for a stroke of no length beside other strokes.
        if "d" not in settings or re.fullmatch(_MOVE, settings["d"]):
            return
        settings["d"] = _DOT.sub(r"\g<0>h.00001", settings["d"])
    copy = ElementTree.SubElement(parent, tag, {name: settings[name] for name in _DRAWN if name in settings})
    for child in element:
        _copy(child, copy, rules, paint)


def _unfaithful(tag: str, settings: dict[str, str], paint: dict[str, str]) -> str | None:
    """What Qt would draw wrongly of this element, if anything."""
    if tag not in _SHAPES:
        return f"an element <{tag}>"
    for name, value in settings.items():
        allowed = _DRAWN.get(name, _NO_EFFECT if _NOT_DRAWN.fullmatch(name) else None)
        if allowed and not re.fullmatch(allowed, value):
            return f"a <{tag}> with {name}={value[:40]!r}"
    if 0 < float(settings.get("opacity", 1)) < 1 and (tag == "g" or "none" not in paint.values()):
        return "`opacity` on a group, or on a shape with both fill and stroke"
    if tag == "ellipse" and ("rx" in settings) != ("ry" in settings):
        return "an <ellipse> with one radius"
    return None
