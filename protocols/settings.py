"""Settings that people type, in a TOML file or as options, with errors that say what to change."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from sketchgaze.errors import InputError, check_choice

Model = TypeVar("Model", bound=BaseModel)
_MAX_LISTED = 8


class Section(BaseModel):
    """The base of every table of settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def from_options(model: type[Model], values: Mapping[str, Any], parameter: str = "") -> Model:
    """`values` are the keys of the one `parameter`, or else each is a parameter. None leaves a key at its default."""
    for key in values:
        check_choice(f"`{parameter}=`", key, model.model_fields)
    try:
        return model.model_validate({key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = f"`{parameter}=` {first['loc'][0]}" if parameter else f"`{first['loc'][0]}=`"
        raise InputError(f"{name} cannot be {first['input']!r}. {_rule(first)}.") from None


def from_tables(model: type[Model], tables: Mapping[str, Any], source: Path | str) -> Model:
    """`tables` are the content of the file `source`. Its mistakes are listed together."""
    try:
        # Strict, so that `true` is no number; by way of JSON, where a list is still a tuple.
        return model.model_validate_json(json.dumps(tables, default=str), strict=True)
    except ValidationError as error:
        raise InputError("\n".join(f"{source}: {problem}" for problem in _explain(error, model))) from None


def from_cells(model: type[Model], cells: Mapping[str, Any], source: str) -> Model:
    """As `from_tables`, where a number may come as the text of a table's cell."""
    try:
        return model.model_validate(cells)
    except ValidationError as error:
        raise InputError(f"{source}: {_explain(error, model)[0]}") from None


def read_toml(path: Path, model: type[Model], max_bytes: int = 1_000_000) -> Model:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the name.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    if len(text) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes:,} bytes. Is it the right file?")
    try:
        return from_tables(model, tomllib.loads(text), path)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_syntax_hint(text, str(error))}") from None


def _syntax_hint(text: str, error: str) -> str:
    found = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(found[1]) - 1].strip(" ") if found else ""
    if re.search("= *[“”„‘’]", line):
        hint = 'Use straight quotes (").'
    elif re.search(r"= *\d+,\d", line):
        hint = "Write numbers with a decimal point and without commas."
    elif "\xa0" in line:
        hint = "Replace its non-breaking space, as pasted from a web page or document, with a plain one."
    elif "\\" in line:
        hint = "Put text that has backslashes in single quotes."
    else:
        hint = 'Write each setting once, as key = value, with text in "quotes" and numbers without units.'
    return f"The line is {line[:80]!r}. {hint}" if line else hint


def _explain(error: ValidationError, model: type[BaseModel]) -> list[str]:
    keys = list(keys_of(model))
    problems: list[str] = []
    meant: set[tuple[str, ...]] = set()
    # Unknown keys go first: one that is misspelt is also missing, and is reported once.
    for detail in sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")[: 2 * _MAX_LISTED]:
        given = tuple(part for part in detail["loc"] if isinstance(part, str))
        # A table of free keys, such as the cues, takes in any setting that is typed below it.
        strayed = bool(given) and given not in keys and any(key[-1] == given[-1] for key in keys)
        if detail["type"] == "extra_forbidden" or strayed:
            right = _closest(given, keys)
            meant.add(right)
            problems.append(_unknown(given, right, keys))
        elif detail["type"] != "missing" or given not in meant:
            problems.append(_wrong(given, detail))
    return list(dict.fromkeys(problems))[:_MAX_LISTED]


def keys_of(model: type[BaseModel], table: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every key and table, each after the tables that it is in."""
    for name, field in model.model_fields.items():
        yield (*table, name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if hasattr(kind, "model_fields"):
                yield from keys_of(kind, (*table, name))  # type: ignore[arg-type]


def _closest(given: tuple[str, ...], keys: list[tuple[str, ...]]) -> tuple[str, ...]:
    typed = given[-1][:100].lower()

    def likeness(key: tuple[str, ...]) -> float:
        return difflib.SequenceMatcher(None, typed, key[-1]).ratio() + 0.15 * (key[:-1] == given[:-1])

    best = max(keys, key=likeness)
    return best if likeness(best) >= 0.7 else ()


def where(key: tuple[str, ...]) -> str:
    return f"under [{'.'.join(key[:-1])}]" if key[:-1] else "at the top level"


def _unknown(given: tuple[str, ...], right: tuple[str, ...], keys: list[tuple[str, ...]]) -> str:
    problem = f"`{given[-1][:100]}` {where(given)} is not a known key."
    if not right:
        return f"{problem} The keys there are {', '.join(key[-1] for key in keys if key[:-1] == given[:-1])}."
    if right[-1] == given[-1]:
        return f"{problem} It belongs {where(right)}."
    return f"{problem} Did you mean `{right[-1]}`{'' if right[:-1] == given[:-1] else ' ' + where(right)}?"


def _wrong(given: tuple[str, ...], detail: Mapping[str, Any]) -> str:
    name = f"`{'.'.join(given)}`"
    if detail["type"] == "missing":
        if given[:-1] == ("phase",):
            return f"`{given[-1]}` is missing. Add it to [[phase]] number {detail['loc'][1] + 1}."
        if isinstance(detail["loc"][-1], int):
            return f"{name} is {detail['input']}, which is too few numbers. Add the rest."
        return f"`{given[-1]}` is missing. Add it {where(given)}."
    rule = _rule(detail)
    if isinstance(detail["input"], dict):
        return f"{name}: {rule}." if given else f"{rule}."
    if isinstance(detail["input"], str) and detail["type"] in ("int_type", "float_type", "bool_type"):
        rule += ", without quotes"
    verb = "has" if detail["loc"] and isinstance(detail["loc"][-1], int) else "is"
    return f"{name} {verb} {json.dumps(detail['input'], ensure_ascii=False)[:60]}. {rule}."


def _rule(detail: Mapping[str, Any]) -> str:
    """The rule that was broken, in a user's words and not pydantic's."""
    rule = detail["msg"].removeprefix("Value error, ").replace(" after validation", "")
    rule = re.sub(r"^(Input|String|Tuple|Dictionary) should", "It should", rule)
    rule = re.sub(", unable to .*", "", rule)
    return rule.replace("a valid array", "a list of numbers in [brackets]").replace("an object", "a [table]")
