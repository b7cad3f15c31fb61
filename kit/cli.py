"""What the commands share: their common flags, and turning a result or a failure into output and an exit status."""

import argparse
import errno
import logging
import os
import sys
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import fields
from typing import Any, NoReturn

import kit
from kit.api import KitError, ReadOptions, Result, TimeLimitReached
from kit.core.console import is_watched, log, printable
from kit.core.hints import IN_SHELL
from kit.core.settings import parse_assignments
from kit.training import distributed

# The libraries read these when they are imported, here and in every worker.
_LIBRARY_BARS_OFF = ("HF_HUB_DISABLE_PROGRESS_BARS", "HF_DATASETS_DISABLE_PROGRESS_BARS")


class Parser(argparse.ArgumentParser):
    """A flag that is not given is not passed on, so every default stands once, in `kit.api`."""

    def __init__(self, command: str, description: str | None, *examples: str) -> None:
        super().__init__(
            prog=f"python -m kit.{command}",
            description=description,
            epilog="example:\n" + "\n".join(f"  python -m kit.{command} {example}".rstrip() for example in examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self.add_argument("--workspace", metavar="DIR", help="the workspace (default: the current folder)")
        self.switch("--quiet", "show only warnings and the result")
        self.switch("--verbose", "also show every epoch and step")
        if command != "leaderboard":  # There it is a notebook's version.
            self.add_argument("--version", action="version", version=f"kit {kit.__version__}")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {printable(message)}. See `{self.prog} --help`\n")

    def print_help(self, file: Any = None) -> None:
        show(self.format_help().rstrip())

    def switch(self, flag: str, help: str) -> None:
        self.add_argument(flag, action="store_true", help=help)

    def several(self, flag: str, metavar: str, help: str, **options: Any) -> None:
        self.add_argument(flag, nargs="+", action="extend", metavar=metavar, help=help, **options)

    def add_from(self) -> None:
        self.several("--from", "DIR", "adopt the work of earlier, read-only workspaces: folders or zips", dest="from_")

    def add_data(self) -> None:
        self.add_argument("--data", metavar="DIR", help="folder or zip of the competition's files (default: data/)")

    def add_own_metric(self) -> None:
        self.add_argument(
            "--metric", metavar="FILE.py:FUNCTION", help="the metric of your own that `prepare` was given"
        )

    def add_set(self) -> None:
        self.several("--set", "KEY=VALUE", "change settings", dest="settings")

    def add_precision(self) -> None:
        self.add_argument(
            "--precision", help="auto (default: 16 bits for transformers where native), fp32, fp16 or bf16"
        )

    def add_no_weights(self) -> None:
        self.add_argument("--no-weights", dest="weights", action="store_false", help="keep predictions only")

    def add_reading(self, *roles: str, joins: bool = False) -> None:
        group = self.add_argument_group("reading tables (worked out from the file when not given)")
        group.add_argument("--encoding", help="such as cp1256; it does not apply to Unicode files")
        group.add_argument("--separator", help="one character, or tab")
        group.add_argument("--quoting", help="csv, backslash, or none if quotes are ordinary text")
        group.add_argument("--sheet", help="a workbook's sheet")
        for role in roles:
            several = {"nargs": "+", "action": "extend"} if role in ("first", "second") and joins else {}
            about = f"the header of the {role} column" + "; several are joined" * bool(several)
            group.add_argument(f"--{role}-column", metavar="NAME", help=about, **several)  # type: ignore[arg-type]
        if joins:
            self.several("--lookup", "KEY=FILE", "read the texts of the column KEY from a table of their own")
        if "first" in roles and "label" in roles:
            group.add_argument("--positive-label", metavar="TEXT", help="the label that means 1")

    def run(self, function: Callable[..., Result]) -> NoReturn:
        arguments = vars(self.parse_intermixed_args())
        if not is_watched():
            os.environ.update(dict.fromkeys(_LIBRARY_BARS_OFF, "1"))
        try:
            if reading := {
                field.name: arguments.pop(field.name) for field in fields(ReadOptions) if field.name in arguments
            }:
                arguments["read"] = ReadOptions(**reading)
            if "settings" in arguments:
                arguments["settings"] = parse_assignments(arguments["settings"])
            result = copy_context().run(_in_shell, function, arguments)
        except KitError as error:
            _fail(str(error), error.exit_status)
        except OSError as error:
            full = "The disk is full. " if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
            _fail(f"{error}. {full}Finished work is intact, and the same command goes on from there", 1)
        except KeyboardInterrupt:
            _fail("interrupted; the same command goes on from there", 130)
        if distributed.is_leader():
            show(str(result))
        distributed.leave()
        sys.exit(0)


def _in_shell(function: Callable[..., Result], arguments: dict[str, Any]) -> Result:
    IN_SHELL.set(True)
    return function(**arguments)


def show(text: str) -> None:
    """Print a result in whatever encoding the output has. A reader that stops early, as `head` does, is no failure."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Python would try to flush the rest again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            _fail(f"the work is done, but its summary cannot be written ({error})", 1)


def _fail(message: str, status: int) -> NoReturn:
    if distributed.is_leader():
        log.log(logging.WARNING if status == TimeLimitReached.exit_status else logging.ERROR, message)
    distributed.leave()
    sys.exit(status)
