"""The page as one file that can be emailed: what has room in it, and what is left to the results folder."""

import base64
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sketchgaze.analysis.report.contents import Section
from sketchgaze.analysis.report.elements import Figure, Table
from sketchgaze.analysis.report.figures.canvas import Drawn
from sketchgaze.analysis.report.results import Results
from sketchgaze.analysis.report.summary import default_title, headline
from sketchgaze.errors import notice
from sketchgaze.wording import listed, pluralize

_PAGE_BYTES = 24_500_000  # Many mail servers refuse more than 25 MB.
_VIEWER_SHARE, _DOWNLOADS_SHARE = 0.17, 0.11  # Of the page: the least for the one, and the most for the other.
_MARKUP_BYTES = 400  # Round a drawing or a file.
_LONG_WORD = re.compile(r"\S{24}")  # It may break anywhere, or it would push columns off the paper.
_TEXTS = ("methods.txt", "provenance.json")
# They have a lab's own columns and what was typed, which may identify someone.
_NEVER_SENT = ("fixations_used", "fixations_excluded", "viewings")


def page_html(
    results: Results,
    title: str | None,
    sections: list[Section],
    drawn: dict[str, Drawn],
    folder: Path,
    viewer: Callable[[int], str],
) -> str:
    """Room goes to the text, the figures, their tables, the viewer and then the other files, the smallest first."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["pluralize"] = pluralize
    environment.tests["unbroken"] = lambda cell: bool(_LONG_WORD.search(str(cell)))
    render = partial(
        environment.get_template("report.html").render,
        title=(title or "").encode(errors="replace").decode().strip() or default_title(results),
        headline=headline(results),
        pilot_mark=results.facts["pilot_mark"],
        sections=sections,
        drawn=drawn,
        files={f"{name}.csv": len(table) for name, table in sorted(results.tables.items())} | dict.fromkeys(_TEXTS),
    )
    shown = [element for section in sections for element in section.elements if isinstance(element, Figure | Table)]
    figures = [element for element in shown if isinstance(element, Figure)]
    names = [f"{name}.csv" for name in results.tables if name not in _NEVER_SENT]
    names += [*_TEXTS, *(f"figures/{stem}.pdf" for stem in drawn)]
    sizes = {name: (folder / name).stat().st_size * 4 // 3 for name in names}  # In Base64.
    sizes |= {stem: len(drawing.svg.encode()) for stem, drawing in drawn.items()}
    inside: set[str] = set()

    def take(wanted: Iterable[str], room_bytes: int) -> int:
        """Put in the page those that fit. Returns the bytes that they take."""
        taken = 0
        for name in sorted((sizes.keys() & wanted) - inside, key=lambda name: (sizes[name], name)):
            if taken + sizes[name] + _MARKUP_BYTES <= room_bytes:
                taken += sizes[name] + _MARKUP_BYTES
                inside.add(name)
        return taken

    room = _PAGE_BYTES - len(render(inside=inside, stored={}, viewer=None).encode())
    least_for_viewer = int(_VIEWER_SHARE * _PAGE_BYTES)
    own_tables = (f"{name}.csv" for one in figures if one.name.startswith("figure") for name in one.files[:1])
    for wanted in (drawn, [*own_tables, *_TEXTS]):
        room -= take(wanted, room - least_for_viewer)
    fragment = viewer(max(room, least_for_viewer)).encode()
    has_viewer = len(fragment) <= room
    take(names, min(room - len(fragment) * has_viewer, int(_DOWNLOADS_SHARE * _PAGE_BYTES)))

    absent = len(drawn.keys() - inside)
    if lost := [pluralize(absent, "figure")] * bool(absent) + ["the viewer"] * (not has_viewer):
        notice(f"To stay small enough to email, report.html leaves out {listed(lost)}. It says so in each place.")
    if room < 0:
        notice(f"report.html is still too large to email, at {(_PAGE_BYTES - room) / 1e6:.1f} MB.")
    stored = {name: base64.b64encode((folder / name).read_bytes()).decode() for name in names if name in inside}
    return render(inside=inside, stored=stored, viewer=Markup(fragment.decode()) if has_viewer else None)
