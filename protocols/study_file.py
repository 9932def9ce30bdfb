"""study.toml: the frozen protocol, the seed and the stimuli's hashes."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

import tomli_w
from pydantic import Field, field_validator

from sketchgaze.errors import InputError
from sketchgaze.files import new_file
from sketchgaze.protocols.load import check_placeholders
from sketchgaze.protocols.model import Protocol
from sketchgaze.protocols.settings import Section, read_toml

FORMAT_VERSION = 1
MAX_SEED = 2**63 - 1
_HEADER = "# Written by `sketchgaze plan`. Every session of the study relies on it: to change it, plan a new study.\n\n"
_HASH_LINE = re.compile("([0-9a-f]{64})  (.+/.+)")


class Hashes(Section):
    """Lines of `<SHA-256>  <id>`. As one string, 40,000 of them are parsed many times faster than as keys."""

    stimuli: str
    practice: str


class StudyFile(Section):
    format_version: int
    id: str = Field(pattern="^[0-9a-f]{16}$")
    seed: int = Field(ge=0, le=MAX_SEED)
    protocol: Protocol
    replaced: dict[str, str]
    sha256: Hashes

    @field_validator("format_version")
    @classmethod
    def _readable(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise ValueError(f"This release reads format {FORMAT_VERSION}. Install a newer sketchgaze")
        return version


def read_study_file(path: Path) -> StudyFile:
    content = read_toml(path, StudyFile, max_bytes=100_000_000)
    check_placeholders(content.protocol, path)
    return content


def write_study_file(content: StudyFile, path: Path) -> None:
    text = tomli_w.dumps(content.model_dump(exclude={"sha256"}, exclude_none=True), multiline_strings=True)
    hashes = "".join(f"{key} = '''\n{lines}'''\n" for key, lines in content.sha256.model_dump().items())
    with new_file(path, overwrite=True) as scratch:
        scratch.write_text(f"{_HEADER}{text}\n[sha256]\n{hashes}", encoding="utf-8", newline="\n")


def hash_lines(hashes: Mapping[str, str]) -> str:
    # Three apostrophes in a name would end the string.
    return "".join(f"{digest}  {id_}\n" for id_, digest in hashes.items()).replace("%", "%25").replace("'", "%27")


def parse_hashes(lines: str, path: Path) -> dict[str, str]:
    hashes = {}
    for line in filter(None, map(str.strip, unquote(lines).split("\n"))):
        if not (found := _HASH_LINE.fullmatch(line)):
            raise InputError(f"{path}: {line[:100]!r} under [sha256] is not a hash and an id. Restore the file.")
        hashes[found[2]] = found[1]
    return hashes
