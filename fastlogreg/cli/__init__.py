"""The command line. Only typer is imported until the arguments are parsed, so --help is quick."""

import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from .. import __version__
from ..extras import require
lazy from .settings import FitSettings, PredictSettings, app

INTERRUPTED = 130

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

# The library's messages advise Python callers; these are the flags that do the same.
_ADVICE = {
    r"firth=True": "--firth",
    r"`(trials|offset)`": r"--\1",
    r"levels with C\((.*)\)": r"levels with --categorical \1",
    r"^The target .*(looks continuous|only one class).*": r"\g<0> Or pass --target for another.",
    r"^The covariance of .* needs .*": r"\g<0> A fit with --C or --cv needs no covariance.",
    r"row (\d+) \(counting from 0\)": lambda match: f"data row {int(match[1]) + 1}",
}


def printable(text: str) -> str:
    """Escape what a terminal would obey, since names and levels come from the user's files."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def in_flags(message: str) -> str:
    for pattern, flag in _ADVICE.items():
        message = re.sub(pattern, flag, message)  # type: ignore[call-overload]
    return message


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 1 for a problem with the data, 2 with the flags."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            return _run(list(sys.argv[1:] if arguments is None else arguments), arguments is None)
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ValueError, OSError, ModuleNotFoundError, MemoryError) as error:
        _say("error", str(error) or "There is not enough memory.")
        return 1


def _run(arguments: list[str], owns_process: bool) -> int:
    typer = require("typer", "cli")
    if arguments == ["--version"]:
        print(f"fastlogreg {__version__}")
        return 0
    try:
        settings = app(arguments or ["--help"], prog_name="fastlogreg", standalone_mode=False)
    except typer.TyperException as error:
        _say("error", error.format_message())
        return 2
    if name := {FitSettings: "fit", PredictSettings: "predict"}.get(type(settings)):
        _command(name, owns_process)(settings)
    sys.stdout.flush()
    return 0


def _command(name: str, owns_process: bool) -> Callable[[Any], None]:
    """The garbage collector would search the libraries many times as they load, and at exit."""
    if owns_process:
        gc.disable()
    module = import_module(f".{name}", __name__)
    if owns_process:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)
    return getattr(module, name)


def _say(kind: str, message: Any) -> None:
    line = " ".join(in_flags(str(message)).splitlines())
    print(f"fastlogreg: {kind}: {printable(line)}", file=sys.stderr)
