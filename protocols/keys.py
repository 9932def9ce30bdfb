"""What each key of a protocol or rig means. The string below its field says so, for the templates and the manual."""

import ast
import functools
import inspect
import json
import re
import sys
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from sketchgaze.protocols.phases import Phase, PhaseTable
from sketchgaze.wording import listed

Table = tuple[str, ...]
ANY_NAME = "<name>"
_WIDTH = 120


@functools.cache
def definitions_in(module: str) -> dict[str, Any]:
    """The syntax tree of each function and class."""
    body = ast.parse(inspect.getsource(sys.modules[module])).body
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def field_descriptions(kind: type) -> dict[str, str]:
    """Read only when asked for: pydantic's `use_attribute_docstrings` would slow the start of every command."""
    found = {name: field.description or "" for name, field in getattr(kind, "model_fields", {}).items()}
    for statements in pairwise(definitions_in(kind.__module__)[kind.__name__].body):
        match statements:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


def tables_of(model: type[BaseModel], table: Table = ()) -> Iterator[tuple[Table, type[BaseModel]]]:
    """Every table of a file, with the model that has its keys."""
    yield table, Phase if model is PhaseTable else model
    for name, field in (Phase if model is PhaseTable else model).model_fields.items():
        yield from _tables_in(field.annotation, (*table, name))


def _tables_in(annotation: Any, table: Table) -> Iterator[tuple[Table, type[BaseModel]]]:
    if hasattr(annotation, "model_fields"):
        yield from tables_of(annotation, table)
    for inner in get_args(annotation):
        yield from _tables_in(inner, (*table, ANY_NAME) if get_origin(annotation) is dict else table)


def commented(toml: str, model: type[BaseModel]) -> str:
    """`toml` with each key and table explained where it first appears, also one that is switched off by a `#`."""
    comments = {
        (*table, key): f"{text} {_choices(section.model_fields[key].annotation)}".strip()
        for table, section in tables_of(model)
        for key, text in field_descriptions(section).items()
    }
    lines: list[str] = []
    table: Table = ()
    for line in toml.splitlines():
        comment = ""
        if header := re.match(r"\[+([\w.]+)\]", line):
            table = tuple(header[1].split("."))
            comment = comments.pop(table, "") or comments.pop(table[:-1], "")
            table = ("conditions", ANY_NAME) if table[0] == "conditions" else table
        elif key := re.match(r"(?:# )?(\w+) = ", line):
            comment = comments.pop((*table, key[1]), "")
        if not comment:
            lines.append(line)
        elif len(beside := f"{line}  # {comment}") <= _WIDTH and not line.endswith('"""') and "  # " not in line:
            lines.append(beside)
        else:
            lines += [*textwrap.wrap(comment, _WIDTH, initial_indent="# ", subsequent_indent="# "), line]
    return "\n".join(lines) + "\n"


def _choices(annotation: Any) -> str:
    for kind in (annotation, *get_args(annotation)):
        if get_origin(kind) is Literal:
            return f"Give {listed([json.dumps(choice) for choice in get_args(kind) if choice != ''], 'or')}."
    return ""
