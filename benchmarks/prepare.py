"""Time and peak memory of `prepare` on a share of Quora's size, beside another checkout of the kit.

git worktree add ../released f024c60
python -m benchmarks.prepare --data DIR --against ../released
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.growth import MEASURE, QUORA_TEST_PAIRS, QUORA_TRAINING_PAIRS, write_multiple
from kit.core.console import format_table
from kit.core.files import hash_files


def measure(checkout: Path, data: Path, workspace: Path) -> tuple[float, float, float]:
    """Seconds, processor seconds and MiB."""
    command, start = [sys.executable, "-m", "kit.prepare", "--data", data, "--workspace", workspace], time.monotonic()
    said = subprocess.run([sys.executable, "-c", MEASURE, *command], check=True, stdout=subprocess.PIPE, cwd=checkout)
    seconds, peak = map(float, said.stdout.split()[-2:])
    return time.monotonic() - start, seconds, peak / 1024


def prepared_files(workspace: Path) -> dict[str, str]:
    return {file.name: hash_files(file) for part in ("prepared", "folds") for file in (workspace / part).iterdir()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", type=Path, required=True, help="NSURL's files, which are copied up to that size")
    parser.add_argument("--against", type=Path, required=True, metavar="CHECKOUT")
    parser.add_argument("--quora", type=float, default=1 / 3, metavar="SHARE")
    options = parser.parse_args()
    sizes = round(options.quora * QUORA_TRAINING_PAIRS), round(options.quora * QUORA_TEST_PAIRS)
    checkouts = {"against": options.against, "this": Path(__file__).parents[1]}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_multiple(options.data, folder, sizes=sizes)
        costs = {name: measure(checkout, folder / "data", folder / name) for name, checkout in checkouts.items()}
        is_same = prepared_files(folder / "against") == prepared_files(folder / "this")
    rows = [[name, *(f"{value:,.0f}" for value in cost)] for name, cost in costs.items()]
    rows.append(["share", *(f"{now / then:.0%}" for then, now in zip(*costs.values(), strict=True))])
    print(f"prepare, on {sizes[0]:,} training and {sizes[1]:,} test pairs")
    print(format_table(["checkout", "seconds", "processor seconds", "MiB"], rows))
    print(f"The prepared files are {'the same' if is_same else 'DIFFERENT'}.")
    sys.exit(not is_same)


if __name__ == "__main__":
    main()
