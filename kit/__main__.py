"""Lists the commands."""

import importlib

from kit.console import format_table

COMMANDS = (
    "prepare",
    "train",
    "add",
    "runs",
    "blend",
    "predict",
    "pretrain",
    "dialect",
    "tune",
    "auto",
    "leaderboard",
    "report",
    "bundle",
)

if __name__ == "__main__":
    rows = [(f"python -m kit.{name}", importlib.import_module(f"kit.{name}").__doc__) for name in COMMANDS]
    print(format_table(("command", "what it does"), rows))
    print("\nEach has --help, with an example. To start: python -m kit.auto --budget 10m --data DIR")
