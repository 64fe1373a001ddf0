"""A search for slow corners: every loss, method and subcommand on odd shapes.

A task's time is set against its floor: the longer of reading its bytes and doing its arithmetic, once for
each pass that it makes. The same task at ten times the rows shows whether time outgrows the job.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import scipy.sparse

from epochs import read_bandwidth
from harness import duration, lockstep, median_seconds, read_log, scratch, seconds, table
from training import RANKS, SERIAL, THREADS, Layout


class Shape(NamedTuple):
    rows: int  # at the usual size
    columns: int
    nonzeros: int = 0  # in a typical row; 0 for dense rows
    classes: int = 2
    uneven: bool = False
    bits: int = 32


SHAPES = {
    "dense": Shape(40_000, 150),
    "dense-f64": Shape(20_000, 150, bits=64),
    "sparse": Shape(60_000, 20_000, 50),
    "sparse-f64": Shape(60_000, 20_000, 50, bits=64),
    "3-columns": Shape(500_000, 3),
    "50000-columns": Shape(200, 50_000),
    "10-classes": Shape(20_000, 100, classes=10),
    "1000-classes": Shape(5_000, 64, classes=1000),
    "sparse-classes": Shape(10_000, 10_000, 40, classes=50),
    "uneven-rows": Shape(50_000, 100_000, 60, uneven=True),
    "hashed": Shape(20_000, 1 << 22, 30),
}
SIZES = {"tiny": 0.01, "usual": 1, "tenfold": 10}


class Task(NamedTuple):
    options: str = ""
    loss: str = ""  # else logistic or softmax, as the shape has it
    command: str = "train"
    layout: Layout = THREADS
    isa: str = ""


TASKS = {
    "auto": Task(),
    "auto-1-thread": Task(layout=SERIAL),
    "auto-2-ranks": Task(layout=RANKS),
    "auto-avx2": Task(isa="avx2"),
    "l1": Task("--l1 3e-4"),
    "radius": Task("--radius 1"),
    "standardize": Task("--standardize"),
    **{loss: Task(loss=loss) for loss in ("squared", "huber", "poisson", "squared-hinge")},
    **{
        method: Task(f"--method {method} --epochs 5")
        for method in ("lbfgs", "gd", "sgd", "adagrad", "adam", "adamax", "svrg", "sag", "saga")
    },
    "sgd-2-ranks": Task("--method sgd --epochs 5", layout=RANKS),
    "batch-1": Task("--method sgd --batch 1 --epochs 1"),
    "path": Task("--count 5 --folds 3", command="path"),
    "predict": Task(command="predict"),
    "convert": Task(command="convert"),
    "inspect": Task(command="inspect"),
}


def write(path: Path, shape: Shape, rows: int) -> None:
    """Labels follow a linear model. With two classes they are 0 or 1, which any loss takes."""
    random = np.random.default_rng(rows)
    kind = np.float32 if shape.bits == 32 else np.float64
    if shape.nonzeros:
        spread = 2 if shape.uneven else 0.3
        lengths = np.minimum(shape.nonzeros * random.lognormal(-(spread**2) / 2, spread, rows), shape.columns)
        starts = np.r_[0, np.cumsum(lengths.astype(int))]
        places = (shape.columns ** random.random(starts[-1])).astype(int) * 7919 % shape.columns
        x = scipy.sparse.csr_matrix((np.ones(starts[-1], kind), places, starts), (rows, shape.columns))
        x.sum_duplicates()
        x.data = np.sqrt(x.data / shape.nonzeros)
    else:
        x = random.standard_normal((rows, shape.columns), kind) + random.standard_normal((rows, 1), kind)
        x /= np.sqrt(shape.columns)
    truth = 2 * random.standard_normal((shape.columns, shape.classes), kind)
    y = np.argmax(x @ truth + random.gumbel(size=(rows, shape.classes)), axis=1)
    y[: shape.classes] = np.arange(min(shape.classes, rows))
    with h5py.File(path, "w") as file:
        file["y"] = y
        if shape.nonzeros:
            file["X/data"], file["X/indices"], file["X/indptr"] = x.data, x.indices, x.indptr
            file["X"].attrs["shape"] = x.shape
        else:
            file["X"] = x


def measure(task: Task, shape: Shape, data: Path) -> tuple[float, float]:
    """Seconds and passes. A fit is timed from when its rows are in memory, and anything else as a command."""
    model, log = data.with_suffix(".model"), data.with_suffix(".log")
    loss = ("--loss", task.loss or ("softmax" if shape.classes > 2 else "logistic"))
    if task.command in ("train", "path"):
        common = ("-o", model, "--force", "--log", log, "--eval-every", 0, "--threads", task.layout.threads)
        os.environ["LOCKSTEP_ISA"] = task.isa
        lockstep(task.command, data, *common, *loss, *task.options.split(), ranks=task.layout.ranks)
        del os.environ["LOCKSTEP_ISA"]
        end = read_log(log)[-1]
        return end["seconds"], end["passes"]
    output = ("-o", data.with_suffix(".out.h5"), "--force")
    if task.command == "predict":
        lockstep("train", data, "-o", model, "--force", *loss, "--method", "gd", "--step", 1, "--epochs", 1)
    words = {"predict": (model, data, *output), "convert": (data, *output), "inspect": (data,)}
    return seconds(lambda: lockstep(task.command, *words[task.command])), 1


def flops_rate() -> float:
    square = np.ones((2000, 2000), np.float32)
    return 2 * len(square) ** 3 / median_seconds(lambda: square @ square)


def pass_floor(shape: Shape, rows: int, bandwidth: float, flops: float) -> float:
    """Rows, labels, parameters and gradient are read once, and each row takes two products."""
    outputs = shape.classes if shape.classes > 2 else 1
    values = rows * (shape.nonzeros or shape.columns)
    size = values * (shape.bits / 8 + 4 * bool(shape.nonzeros)) + 8 * rows + 16 * shape.columns * outputs
    return max(size / bandwidth, 4 * values * outputs * shape.bits / 32 / flops)


def rows_for(
    name: str, tasks: list[str], sizes: list[str], rates: tuple[float, float]
) -> Iterator[list[str]]:
    shape = SHAPES[name]
    counts = [max(round(shape.rows * SIZES[size]), 20) for size in sizes]
    with scratch() as folder:
        for count in counts:
            write(folder / f"{count}.h5", shape, count)
        for task in tasks:
            if TASKS[task].loss and shape.classes > 2:
                continue
            try:
                results = [measure(TASKS[task], shape, folder / f"{count}.h5") for count in counts]
            except RuntimeError as failure:
                yield [name, task, f"failed: {str(failure).splitlines()[-1]}"]
                continue
            cells = [
                f"{duration(time)}, {passes:.3g}, {time / passes / pass_floor(shape, count, *rates):.0f}x"
                for count, (time, passes) in zip(counts, results, strict=True)
            ]
            yield [name, task, *cells, f"{results[-1][0] / results[-2][0]:.1f}x" if sizes[1:] else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, known in (("--shapes", SHAPES), ("--tasks", TASKS), ("--sizes", SIZES)):
        parser.add_argument(option, nargs="+", choices=known, default=list(known))
    arguments = parser.parse_args()
    rates = read_bandwidth(), flops_rate()
    table(
        f"Time, passes, and times the floor of {rates[0] / 1e9:.0f} GB/s, {rates[1] / 1e9:.0f} GFLOP/s",
        ["shape", "task", *arguments.sizes, "growth"],
        (row for name in arguments.shapes for row in rows_for(name, arguments.tasks, arguments.sizes, rates)),
    )


if __name__ == "__main__":
    main()
