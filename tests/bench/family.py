"""The named methods against their peers: Adam and a network against PyTorch, SAGA and SVRG against
scikit-learn's SAGA, and a path of penalties against LogisticRegressionCV.

TORCH_PYTHON may name another Python that has PyTorch and h5py.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from calibration import FIRST_LIMITS, Record, record_with_optimum, search
from harness import duration, in_child, names_and_repeats, ratio, table
from peers import Peer
from penalty_path import STRENGTHS, fastest_peer_path, lockstep_path
from problems import PROBLEMS, Data, Problem
from training import LAYOUTS, RANKS, THREADS, Layout, epoch_seconds, first_hit, median_run, peer_to_target

Rows = list[list[str]]

ADAM = ("--batch", "256", "--step", "0.001")
SAGA = Peer("scikit-learn", "saga")


def row(task: str, peer: str, theirs: float, ours: list[float], goal: float | None) -> list[str]:
    return [task, peer, *map(duration, (theirs, *ours)), *(ratio(theirs / time, goal) for time in ours)]


def torch_epoch(problem: Problem, hidden: int, layout: Layout) -> float:
    python, script = (
        os.environ.get("TORCH_PYTHON", sys.executable),
        Path(__file__).with_name("torch_epoch.py"),
    )
    shape = (f"--hidden={hidden}", f"--ranks={layout.ranks}", f"--threads={layout.threads}")
    return float(subprocess.check_output([python, script, problem.path, *ADAM, *shape]))


def adam(hidden: int, goals: dict[Layout, float], repeats: int) -> Rows:
    problem = replace(PROBLEMS["fashion-softmax"], intercept=hidden > 0)
    data = Data(problem)
    options = ("--method", "adam", *ADAM, *(("--hidden", hidden) if hidden else ()))
    ours = [epoch_seconds(data, layout, repeats, *options, linear=not hidden) for layout in LAYOUTS]
    task = f"Adam epoch, {data.columns}-{hidden}-{data.outputs}" if hidden else f"Adam epoch, {problem.name}"
    names = {THREADS: f"PyTorch, {THREADS}", RANKS: f"PyTorch DDP, {RANKS}"}
    return [
        row(task, names[layout], torch_epoch(problem, hidden, layout), ours, goal)
        for layout, goal in goals.items()
    ]


def calibrate_saga(problem: Problem) -> None:
    record = record_with_optimum(problem)
    search(record, SAGA, Data(problem), FIRST_LIMITS[-1])
    record.save()


def variance_reduced(name: str, repeats: int) -> Rows:
    problem = PROBLEMS[name]
    calibrate_saga(problem)
    data, record = Data(problem), Record(problem)
    ours = {
        method: [median_run(data, record, layout, repeats, "--method", method) for layout in LAYOUTS]
        for method in ("saga", "svrg")
    }
    theirs = peer_to_target(SAGA, data, record, repeats).seconds
    return [
        row(
            f"{method} to 1e-4, {name}",
            str(SAGA),
            theirs,
            [first_hit(run, record)["seconds"] for run in runs],
            3,
        )
        for method, runs in ours.items()
    ]


def path(name: str, solvers: list[str], repeats: int) -> Rows:
    data = Data(PROBLEMS[name])
    ours = [lockstep_path(data, layout, repeats) for layout in LAYOUTS]
    theirs, peer = fastest_peer_path(data, solvers, losses=ours[0][1])
    return [row(f"{len(STRENGTHS)}-penalty path, {name}", peer, theirs, [time for time, _ in ours], 3)]


TASKS: dict[str, Callable[[int], Rows]] = {
    "adam": partial(adam, 0, {THREADS: 3}),
    "network": partial(adam, 128, {THREADS: 1.5, RANKS: 5}),
    "saga-wide": partial(variance_reduced, "wide"),
    "saga-text": partial(variance_reduced, "text"),
    "path-a9a": partial(path, "a9a", ["newton-cholesky", "newton-cg"]),
    "path-news20": partial(path, "news20-binary", ["newton-cg"]),
}


def main() -> None:
    names, repeats = names_and_repeats(__doc__, TASKS)
    header = ["task", "peer", "its time", *map(str, LAYOUTS), *(f"speed-up, {layout}" for layout in LAYOUTS)]
    rows = (cells for name in names for cells in in_child(TASKS[name], repeats))
    table("The SGD family", header, rows)


if __name__ == "__main__":
    main()
