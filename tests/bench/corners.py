"""A search for slow corners: every loss, method and subcommand on odd shapes.

A task's time is set against its floor: the longer of reading its bytes and doing its arithmetic, once for
each pass that it makes. The same task at ten times the rows shows whether time outgrows the job. With
--peers, the fastest peer's time over Lockstep's follows, where a peer does the same job.
"""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import scipy.sparse

import rivals
from epochs import read_bandwidth
from harness import duration, lockstep, median_seconds, read_log, scratch, seconds, table
from problems import Problem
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
    peer: str = "optimum"  # or the name of scikit-learn's method; empty if no peer does the job


class Measurement(NamedTuple):
    seconds: float
    passes: float = 1
    objective: float = np.nan


L1, EPOCHS = 3e-4, 5


TASKS = {
    "auto": Task(),
    "auto-1-thread": Task(layout=SERIAL, peer=""),
    "auto-2-ranks": Task(layout=RANKS),
    "auto-avx2": Task(isa="avx2", peer=""),
    "l1": Task(f"--l1 {L1}"),
    "radius": Task("--radius 1", peer=""),
    "standardize": Task("--standardize"),
    "huber": Task(loss="huber", peer=""),
    **{loss: Task(loss=loss) for loss in ("squared", "poisson", "squared-hinge")},
    **{
        name: Task(f"--method {name} --epochs {EPOCHS}", peer=name)
        for name in ("lbfgs", "sgd", "sag", "saga")
    },
    **{
        name: Task(f"--method {name} --epochs {EPOCHS}", peer="")
        for name in ("gd", "adagrad", "adam", "adamax", "svrg")
    },
    "sgd-2-ranks": Task(f"--method sgd --epochs {EPOCHS}", layout=RANKS, peer="sgd"),
    "batch-1": Task("--method sgd --batch 1 --epochs 1", peer="sgd"),
    "path": Task("--count 5 --folds 3", command="path", peer=""),
    "predict": Task(command="predict", peer="predict_proba"),
    "convert": Task(command="convert", peer=""),
    "inspect": Task(command="inspect", peer=""),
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


def loss_of(task: Task, shape: Shape) -> str:
    return task.loss or ("softmax" if shape.classes > 2 else "logistic")


def measure(task: Task, shape: Shape, data: Path) -> Measurement:
    """A fit is timed from when its rows are in memory, and anything else as a command."""
    model, log = data.with_suffix(".model"), data.with_suffix(".log")
    loss = ("--loss", loss_of(task, shape))
    if task.command in ("train", "path"):
        common = ("-o", model, "--force", "--log", log, "--eval-every", 0, "--threads", task.layout.threads)
        os.environ["LOCKSTEP_ISA"] = task.isa
        lockstep(task.command, data, *common, *loss, *task.options.split(), ranks=task.layout.ranks)
        del os.environ["LOCKSTEP_ISA"]
        end = read_log(log)[-1]
        return Measurement(end["seconds"], end["passes"], end.get("objective", np.nan))
    output = ("-o", data.with_suffix(".out.h5"), "--force")
    if task.command == "predict":
        lockstep("train", data, "-o", model, "--force", *loss, "--method", "gd", "--step", 1, "--epochs", 1)
    words = {"predict": (model, data, *output), "convert": (data, *output), "inspect": (data,)}
    return Measurement(seconds(lambda: lockstep(task.command, *words[task.command])))


def typical(task: Task, shape: Shape, data: Path) -> Measurement:
    """The median of three runs, or one that is long enough by itself."""
    first = measure(task, shape, data)
    return (
        first if first.seconds > 0.5 else sorted([first, *(measure(task, shape, data) for _ in range(2))])[1]
    )


def against_peer(task: Task, shape: Shape, data: Path, rows: int, own: Measurement) -> str:
    lasso = "--l1" in task.options
    problem = Problem(data.stem, data.stem, loss_of(task, shape), l2=not lasso, l1=lasso * L1 * rows)
    if task.peer == "optimum":
        time = rivals.to_optimum(problem, data, "--standardize" in task.options, own.objective, own.seconds)
    elif task.command == "predict":
        time = rivals.attempt(rivals.prediction, own.seconds, data.with_suffix(".model"), data)
    else:
        time = rivals.attempt(
            rivals.epochs, own.seconds, problem, data, task.peer, int(task.options.split()[-1])
        )
    return f"peer {time / own.seconds:.2f}x" if time else f"peer over {rivals.LIMIT}x"


def flops_rate() -> float:
    square = np.ones((2000, 2000), np.float32)
    return 2 * len(square) ** 3 / median_seconds(lambda: square @ square)


def pass_floor(shape: Shape, rows: int, bandwidth: float, flops: float) -> float:
    """Rows, labels, parameters and gradient are read once, and each row takes two products."""
    outputs = shape.classes if shape.classes > 2 else 1
    values = rows * (shape.nonzeros or shape.columns)
    size = values * (shape.bits / 8 + 4 * bool(shape.nonzeros)) + 8 * rows + 16 * shape.columns * outputs
    return max(size / bandwidth, 4 * values * outputs * shape.bits / 32 / flops)


def rows_for(name: str, chosen: argparse.Namespace, rates: tuple[float, float]) -> Iterator[list[str]]:
    shape = SHAPES[name]
    counts = [max(round(shape.rows * SIZES[size]), 20) for size in chosen.sizes]
    with scratch() as folder:
        for count in counts:
            write(folder / f"{count}.h5", shape, count)
        for title in chosen.tasks:
            task = TASKS[title]
            if task.loss and shape.classes > 2:
                continue
            try:
                results = [typical(task, shape, folder / f"{count}.h5") for count in counts]
            except RuntimeError as failure:
                yield [name, title, f"failed: {str(failure).splitlines()[-1]}"]
                continue
            cells = []
            for count, own in zip(counts, results, strict=True):
                floors = own.seconds / own.passes / pass_floor(shape, count, *rates)
                cells.append(f"{duration(own.seconds)}, {own.passes:.3g}, {floors:.0f}x")
                if chosen.peers and task.peer:
                    cells[-1] += ", " + against_peer(task, shape, folder / f"{count}.h5", count, own)
            yield [
                name,
                title,
                *cells,
                f"{results[-1].seconds / results[-2].seconds:.1f}x" if counts[1:] else "",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, known in (("--shapes", SHAPES), ("--tasks", TASKS), ("--sizes", SIZES)):
        parser.add_argument(option, nargs="+", choices=known, default=list(known))
    parser.add_argument("--peers", action="store_true")
    arguments = parser.parse_args()
    rates = read_bandwidth(), flops_rate()
    table(
        f"Time, passes, and times the floor of {rates[0] / 1e9:.0f} GB/s, {rates[1] / 1e9:.0f} GFLOP/s",
        ["shape", "task", *arguments.sizes, "growth"],
        (row for name in arguments.shapes for row in rows_for(name, arguments, rates)),
    )


if __name__ == "__main__":
    main()
