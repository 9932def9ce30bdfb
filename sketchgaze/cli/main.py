"""The `sketchgaze` command."""

import atexit
import gc
import logging
import sys

import typer

from sketchgaze.cli import analysing, recording
from sketchgaze.errors import InputError, as_flags, log

app = typer.Typer(
    help="Run and analyse eye-tracking studies of sketches.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (*recording.COMMANDS, *analysing.COMMANDS):
    app.command(command.__name__.rstrip("_"))(command)


class _WithFlags(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return as_flags(record.getMessage())


def main() -> None:
    atexit.register(gc.freeze)  # Collecting pandas' objects would only delay the exit.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    handler = logging.StreamHandler()
    handler.setFormatter(_WithFlags())
    log.addHandler(handler)
    log.propagate = False
    try:
        app()
    except InputError as error:
        print(f"Error: {as_flags(str(error))}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"Error: {error.filename or 'the system'}: {error.strerror or error}.", file=sys.stderr)
        sys.exit(2)
