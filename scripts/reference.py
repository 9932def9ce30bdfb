"""Write the manual's pages on commands, protocol keys and the API, from the descriptions in the code."""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

import sketchgaze as sg
from sketchgaze.cli.main import app
from sketchgaze.cli.options import SHARED_FLAGS
from sketchgaze.protocols.keys import ANY_NAME, definitions_in, field_descriptions, tables_of
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.phases import Phase, PhaseTable
from sketchgaze.protocols.rig import Rig
from sketchgaze.wording import listed

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTE = "<!-- `make docs` writes this page from the code. Change the descriptions there. -->"
COMMANDS = """# Commands

`sketchgaze COMMAND --help` prints the same descriptions. Each command is also [a Python function](python.md).
A flag that ends in `...` may be given several times. Bad input ends a command with a message and exit status 2."""
KEYS = """# Protocol and rig keys

[Stimuli, protocols and rigs](protocols.md) explains how these files are used. `sketchgaze template` writes one.
A key's name ends in its unit: `_deg` is degrees of visual angle, and `_deg_s` is degrees per second. A share runs from
0 to 1. A screen lasts at least 8 ms, unless it is left out. An unknown key is an error that suggests the right one."""
API = """# Python API

These are the public names of `import sketchgaze`. [Using Python](python.md) has examples.
A `Source` is a DataFrame of fixations, or the path of a study, session, folder of sessions or fixation table.
`Paths` is one path or several."""
_TYPES = {"integer": "whole number", "string": "text", "boolean": "true or false", "object": "table"}


class Undescribed(Exception):
    def __str__(self) -> str:
        return f"{self.args[0]} has no description. Write one in the code, and run `make docs`."


def described(text: str | None, what: str) -> str:
    if not text:
        raise Undescribed(what)
    return re.sub(r"(`[^`]*`)|([<*])", lambda found: found[1] or f"\\{found[2]}", text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in line)} |" for line in lines)


def link(heading: str, text: str = "") -> str:
    return f"[{text or heading}](#{re.sub(r'[^a-z0-9_ -]', '', heading.lower()).replace(' ', '-')})"


def commands_page() -> list[str]:
    commands = typer.main.get_group(app).commands
    helps = {name: described(inspect.cleandoc(one.help or ""), name) for name, one in commands.items()}
    rows = [(link(name, f"`{name}`"), text.split("\n")[0]) for name, text in helps.items()]
    parts, shared = [COMMANDS, table(("Command", "Purpose"), rows)], {}
    for name, command in commands.items():
        own, also = {one.name: one for one in command.params}, []
        needed = [_spelling(one) for one in command.params if one.required]
        usage = " ".join(["sketchgaze", name, *needed, *["[FLAGS]"] * (len(needed) < len(own))])
        for title, flags in SHARED_FLAGS.items():
            if own.keys() >= (names := inspect.signature(flags).parameters.keys()):
                shared[title] = [own.pop(one) for one in names]
                also.append(f"It also takes the {link(title, title.lower())}.")
        parts += [f"## {name}", helps[name], f"```text\n{usage}\n```", _flag_table(own.values(), name), *also]
    for title, parameters in shared.items():
        parts += [f"## {title}", described(SHARED_FLAGS[title].__doc__, title), _flag_table(parameters, title)]
    return parts


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    if parameter.is_flag:
        return " / ".join([*parameter.opts, *parameter.secondary_opts])
    return f"{parameter.opts[0]} {parameter.metavar}{' ...' * parameter.multiple}"


def _flag_table(parameters: Iterable[Any], command: str) -> str:
    def default(one: Any) -> str:
        if one.required or one.default is None or one.default is False:
            return "required" * one.required
        return f"`{one.opts[0] if one.default is True else one.default}`"

    rows = [(f"`{_spelling(it)}`", default(it), described(it.help, f"{command} {it.opts[0]}")) for it in parameters]
    return table(("Argument or flag", "Default", "Meaning"), rows)


def keys_page() -> list[str]:
    parts = [KEYS]
    for title, model in (("Protocol", Protocol), ("Rig", Rig)):
        models = dict(tables_of(model))
        alike = [list(group) for _, group in groupby(models, models.get)]  # A stream's eyes have the same keys.
        # A table with a heading to itself is described there, and not among the keys of its parent.
        headed = {tuple(part for part in only if part != ANY_NAME) for only, *more in alike if not more}
        for tables in alike:
            section, path = models[tables[0]], tuple(part for part in tables[0] if part != ANY_NAME)
            names = listed(("`[[{}]]`" if section is Phase else "`[{}]`").format(".".join(one)) for one in tables)
            parts += [f"### {names}"] if path else [f"## {title}", "These keys go at the top, before any table."]
            if path and path in headed:
                parts.append(described(field_descriptions(models[path[:-1]]).get(path[-1]), names))
            parts.append(key_table(section, leave_out=[one[-1] for one in headed if one and one[:-1] == path]))
    return parts


def key_table(model: type[BaseModel], leave_out: Sequence[str] = ()) -> str:
    schemas, meanings, rows = model.model_json_schema()["properties"], field_descriptions(model), []
    for key, field in model.model_fields.items():
        if key not in leave_out:
            required = (PhaseTable.model_fields.get(key, field) if model is Phase else field).is_required()
            default = "required" if required else _default(schemas[key].get("default"))
            rows.append((f"`{key}`", _values(schemas[key]), default, described(meanings.get(key), f"`{key}`")))
    return table(("Key", "Values", "Default", "Meaning"), rows)


def _default(value: object) -> str:
    if value is None or value in ("", []) or isinstance(value, dict):
        return ""
    return f"`{text}`" if len(text := json.dumps(value)) < 40 else "a built-in text"


def _values(schema: dict[str, Any]) -> str:
    """A JSON schema's type and limits, in words."""
    if "anyOf" in schema:
        return _values(schema["anyOf"][0])
    if "enum" in schema:
        return listed([f"`{json.dumps(choice)}`" for choice in schema["enum"] if choice != ""], "or")
    if items := schema.get("prefixItems"):
        return f"list of {len(items)}: {_values(items[0])}"
    if "items" in schema:
        return f"list: {_values(schema['items'])}"
    kind = schema.get("type", "object")
    limits = {
        "minimum": "from {:,}",
        "exclusiveMinimum": "above 0" if schema.get("exclusiveMinimum") == 0 else "above {:,}",
        "maximum": "to {:,}" if "minimum" in schema else "and up to {:,}",
        "maxLength": "of up to {:,} characters",
    }
    return " ".join([_TYPES.get(kind, kind), *(form.format(schema[it]) for it, form in limits.items() if it in schema)])


def api_page() -> list[str]:
    parts, entries = [API], []
    for title, is_kind in (("Functions", lambda public: not inspect.isclass(public)), ("Classes", inspect.isclass)):
        names = sorted(name for name in sg.__all__ if is_kind(getattr(sg, name)))
        parts.append(f"**{title}:** {', '.join(link(name, f'`{name}`') for name in names)}")
        entries += [f"## {title}", *(part for name in names for part in _entry(getattr(sg, name)))]
    return parts + entries


def _entry(public: Any) -> list[str]:
    node = definitions_in(public.__module__)[public.__name__]
    heading, text = f"### {node.name}", _docstring(ast.get_docstring(node), f"sketchgaze.{node.name}")
    if isinstance(node, ast.FunctionDef):
        return [heading, f"```py\n{_signature(node)}\n```", text]
    if issubclass(public, BaseModel):
        return [heading, text, key_table(public)]
    fields = [f"    {_field(one)}" for one in node.body if isinstance(one, ast.AnnAssign)]
    declared = f"class {node.name}{''.join(f'({ast.unparse(base)})' for base in node.bases)}:"
    members = [f"- `{name}`: {described(meaning, name)}" for name, meaning in field_descriptions(public).items()]
    for one in node.body:
        if isinstance(one, ast.FunctionDef) and (meaning := ast.get_docstring(one)):
            is_property = any("property" in ast.unparse(decorator) for decorator in one.decorator_list)
            if is_property or f"`{one.name}`" in text:  # Other methods serve the package itself.
                members.append(f"- `{one.name if is_property else _signature(one)}`: {described(meaning, one.name)}")
    return [heading, "\n".join(["```py", declared, *fields, "```"]), text, "\n".join(members)]


def _literal(default: ast.expr) -> ast.expr:
    """A default that is computed would show the package's private names."""
    is_literal = not any(isinstance(part, ast.Name) for part in ast.walk(default))
    return default if is_literal else ast.Constant(...)


def _field(node: ast.AnnAssign) -> str:
    default = f" = {ast.unparse(_literal(node.value))}" if node.value else ""
    return f"{ast.unparse(node.target)}: {ast.unparse(node.annotation)}{default}"


def _signature(node: ast.FunctionDef) -> str:
    def parameter(one: ast.arg, default: ast.expr | None) -> str:
        return f"{ast.unparse(one)} = {ast.unparse(_literal(default))}" if default else ast.unparse(one)

    given = node.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults
    parts = [part for part in map(parameter, given.args, defaults) if part != "self"]
    parts += ["*"] * bool(given.kwonlyargs) + list(map(parameter, given.kwonlyargs, given.kw_defaults))
    parts += [f"**{ast.unparse(given.kwarg)}"] if given.kwarg else []
    result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    line = f"{node.name}({', '.join(parts)}){result}"
    return line if len(line) <= 100 else "\n".join([f"{node.name}(", *(f"    {it}," for it in parts), f"){result}"])


def _docstring(text: str | None, name: str) -> str:
    """Its sections Args, Attributes and Returns become Markdown."""

    def section(found: re.Match[str]) -> str:
        body = textwrap.dedent(found[2])
        if found[1] == "Returns":
            return f"**Returns:** {body}"
        return "\n" + re.sub(r"(?m)^([\\*\w][\\*\w, ]*): ", lambda one: f"- `{one[1].replace(chr(92), '')}`: ", body)

    marked = re.sub(r"(?m)^(Args|Attributes|Returns):\n((?:    .*\n?)+)", section, described(text, name))
    return re.sub("\n{3,}", "\n\n", marked)


def pages() -> dict[Path, str]:
    """The text that each page should have."""
    parts = {"commands.md": commands_page(), "protocol-keys.md": keys_page(), "api.md": api_page()}
    return {FOLDER / name: "\n\n".join(filter(None, [NOTE, *page])) + "\n" for name, page in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
