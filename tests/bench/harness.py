"""What every benchmark suite needs: where things are, running Lockstep, timing and tables.

The environment may set LOCKSTEP (the command), LOCKSTEP_BENCH (a folder for what is kept between runs)
and LOCKSTEP_WORKLOADS (the folder of data files).
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
WORK = Path(os.environ.get("LOCKSTEP_BENCH", ROOT / "build-bench"))
WORKLOADS = Path(os.environ.get("LOCKSTEP_WORKLOADS", WORK / "workloads"))
LOCKSTEP = Path(os.environ.get("LOCKSTEP", WORK / "build" / "lockstep"))
CORES = 2

Event = dict[str, Any]
Result = TypeVar("Result")


def names_and_repeats(description: str | None, known: Collection[str]) -> tuple[list[str], int]:
    """The command line of a suite: the cases to run, and how often."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"unknown: {', '.join(unknown)}")
    return list(arguments.names or known), arguments.repeats


def run(*words: object) -> str:
    """Runs a program that must succeed, and returns its standard output."""
    command = list(map(str, words))
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | as_root, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def lockstep(*arguments: object, ranks: int = 1) -> str:
    """Runs the command, under mpirun for more than one rank, and returns its standard output."""
    return run(*(("mpirun", "-n", ranks) if ranks > 1 else ()), LOCKSTEP, *arguments)


def read_log(path: Path) -> list[Event]:
    """The progress and end events of a run's log."""
    events = map(json.loads, path.read_text().splitlines())
    return [event for event in events if event["event"] in ("progress", "end")]


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder for outputs, removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="lockstep-bench-") as folder:
        yield Path(folder)


def seconds(action: Callable[[], object]) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(action: Callable[[], object], repeats: int = 3) -> float:
    return statistics.median(seconds(action) for _ in range(repeats))


def in_child(function: Callable[..., Result], *arguments: object) -> Result:
    """Calls a function in a forked process, so that its memory and thread pools end with it.

    OpenMP does not survive a fork: a suite that forks runs every peer this way.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def duration(value: float) -> str:
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def ratio(value: float, goal: float | None = None) -> str:
    """A speed-up, marked when it falls short of its goal."""
    short = f" (short of {goal:g})" if goal is not None and value < goal else ""
    return f"{value:.2f}x{short}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
