"""Lockstep against PyTorch on one GPU: gpu.py [SUITE ...], with suites dense, sparse, adam and optimum.

Run it with a Python that has PyTorch, SciPy and h5py. LOCKSTEP names the command in a build with
-DLOCKSTEP_TESTS=ON, whose tests/tools/time_gradient times single gradients. Workloads that are missing
are made, and take 14 GB.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from harness import LOCKSTEP, SHARED, WORKLOADS, Event, duration, lockstep, ratio, read_log, scratch, table

SCALES = {"wide": 10, "tall": 10}
TARGET = 1e-4
BATCH = 256

Row = list[str]


def workload(name: str) -> Path:
    scale = SCALES.get(name, 1)
    folder = WORKLOADS if scale == 1 else WORKLOADS / f"scale-{scale}"
    if not (folder / f"{name}.h5").exists():
        maker = [sys.executable, str(SHARED / "workloads/make.py"), str(folder), name, f"--scale={scale}"]
        subprocess.run(maker, check=True, stdout=sys.stderr)
    return folder / f"{name}.h5"


def title(name: str) -> str:
    return f"{name} x{SCALES[name]}" if name in SCALES else name


@dataclass
class Logistic:
    """In PyTorch's fastest form: no autograd, 32-bit indices, and a stored transpose of sparse rows."""

    rows: torch.Tensor
    transposed: torch.Tensor
    labels: torch.Tensor

    def mean_and_gradient(self, w: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        margins = self.rows @ w
        gradient = self.transposed @ torch.sigmoid(margins).sub_(self.labels)
        return binary_cross_entropy_with_logits(margins, self.labels), gradient / len(self.labels)

    def exact_objective(self, w: torch.Tensor) -> float:
        """F in float64, for dense rows."""
        margins = torch.cat([block.double() @ w.double() for block in self.rows.chunk(64)])
        loss = binary_cross_entropy_with_logits(margins, self.labels.double())
        return float(loss + w.double().square().sum() / (2 * len(margins)))


def on_gpu(dataset: h5py.Dataset) -> torch.Tensor:
    return torch.from_numpy(dataset[:]).cuda()


def load(name: str) -> Logistic:
    with h5py.File(workload(name)) as file:
        labels = on_gpu(file["y"]).float()
        if isinstance(file["X"], h5py.Dataset):
            rows = on_gpu(file["X"])
            return Logistic(rows, rows.T, labels)
        starts, indices, values = (on_gpu(file["X"][part]) for part in ("indptr", "indices", "data"))
        height, width = map(int, file["X"].attrs["shape"])
    rows = torch.sparse_csr_tensor(starts.int(), indices.int(), values, (height, width))
    by_column = rows.to_sparse_csc()
    parts = by_column.ccol_indices().int(), by_column.row_indices().int(), by_column.values()
    return Logistic(rows, torch.sparse_csr_tensor(*parts, (width, height)), labels)


def queued_seconds(action: Callable[[], object], repeats: int = 20) -> float:
    """The median time of a call, among others in the queue."""
    times = []
    for _ in range(7):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            action()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / repeats)
    return statistics.median(times)


def time_gradients(name: str, problem: Logistic) -> tuple[float, float, float]:
    """Ours with its arrays on the GPU, ours with them on the host, and PyTorch's, which must agree."""
    with scratch() as folder:
        command = [LOCKSTEP.parent / "tests/tools/time_gradient", workload(name), folder / "arrays"]
        held, from_host = map(float, subprocess.check_output(command, text=True).split())
        w, sums = torch.from_numpy(np.fromfile(folder / "arrays")).cuda().float().view(2, -1)[:, :-1]
    theirs = problem.mean_and_gradient(w)[1]
    if not (sums / len(problem.labels) - theirs).norm() <= 1e-3 * theirs.norm():
        raise RuntimeError(f"the gradients on {name} differ")
    return held, from_host, queued_seconds(lambda: problem.mean_and_gradient(w))


def read_bandwidth() -> float:
    numbers = torch.rand(2**31 - 2**20, device="cuda")
    return float(numbers.nbytes) / queued_seconds(numbers.sum)


def dense() -> None:
    bandwidth = read_bandwidth()

    def measure(name: str) -> Row:
        problem = load(name)
        held, from_host, theirs = time_gradients(name, problem)
        share = (problem.rows.nbytes + 8 * len(problem.labels)) / held / bandwidth
        return [
            title(name),
            *map(duration, (held, from_host, theirs)),
            f"{share:.0%}",
            ratio(theirs / held, 1.8),
        ]

    header = ["workload", "Lockstep", "from the host", "PyTorch", "of bandwidth", "speed-up"]
    table(
        f"Dense loss and gradient; reading runs at {bandwidth / 1e12:.2f} TB/s", header, map(measure, SCALES)
    )


def sparse() -> None:
    def measure(name: str) -> Row:
        held, from_host, theirs = time_gradients(name, load(name))
        return [name, *map(duration, (held, from_host, theirs)), ratio(theirs / held, 2)]

    header = ["workload", "Lockstep", "from the host", "torch.sparse", "speed-up"]
    table("Sparse loss and gradient", header, map(measure, ("text", "clicks")))


def train(name: str, folder: Path, *options: object) -> list[Event]:
    outputs = "-o", folder / "model.h5", "--log", folder / "log.jsonl", "--force"
    lockstep("train", workload(name), *outputs, "--device", "cuda", *options)
    return read_log(folder / "log.jsonl")


def graphed_adam_epoch(name: str) -> float:
    """A whole epoch of fused Adam steps is one graph, replayed after each shuffle."""
    with h5py.File(workload(name)) as file:
        rows, labels = on_gpu(file["X"]), on_gpu(file["y"]).long()
    w = torch.zeros(rows.shape[1], 10, device="cuda", requires_grad=True)
    optimiser = torch.optim.Adam([w], 1e-3, weight_decay=1 / len(rows), fused=True, capturable=True)
    order = torch.randperm(len(rows), device="cuda")

    def steps() -> None:
        for batch in order.split(BATCH):
            optimiser.zero_grad()
            cross_entropy(rows[batch] @ w, labels[batch]).backward()
            optimiser.step()

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        steps()
    with torch.cuda.graph(graph, stream=stream):
        steps()

    def epoch() -> None:
        torch.randperm(len(rows), device="cuda", out=order)
        graph.replay()

    return queued_seconds(epoch, 5)


def adam() -> None:
    name, short, long = "fashion-softmax", 5, 105
    common = "--loss", "softmax", "--method", "adam", "--batch", BATCH, "--eval-every", 0
    settings = {"as PyTorch": ("--no-intercept", "--step", 1e-3), "defaults, which centre": ()}
    theirs = graphed_adam_epoch(name)

    def measure(setting: str) -> Row:
        options = *common, *settings[setting]
        with scratch() as folder:
            first, last = (train(name, folder, *options, "--epochs", epochs)[-1] for epochs in (short, long))
        ours = (last["seconds"] - first["seconds"]) / (long - short)
        return [setting, duration(ours), duration(theirs), ratio(theirs / ours, 2)]

    header = ["options", "Lockstep", "CUDA graph", "speed-up"]
    table(f"An Adam epoch on {name}, batch {BATCH}", header, map(measure, settings))


def torch_lbfgs(problem: Logistic, goal: float, history: int) -> float:
    """The time at which an evaluation first meets the goal."""
    w = torch.zeros(problem.rows.shape[1], device="cuda")
    l2 = 1 / len(problem.labels)
    optimiser = torch.optim.LBFGS([w], 1, 2000, None, 0, 0, history, "strong_wolfe")

    def evaluate() -> float:
        mean, gradient = problem.mean_and_gradient(w)
        w.grad = gradient.add_(w, alpha=l2)
        objective = float(mean + l2 / 2 * w.dot(w))
        if objective <= goal:
            raise StopIteration
        return objective

    torch.cuda.synchronize()
    start = time.perf_counter()
    with suppress(StopIteration):
        optimiser.step(evaluate)
        return float("inf")
    return time.perf_counter() - start


def times_to_optimum(name: str) -> Iterator[float]:
    """Ours, then PyTorch's with its best history."""
    problem = load(name)
    with scratch() as folder:
        runs = [train(name, folder, "--no-intercept") for _ in range(3)]
        with h5py.File(folder / "model.h5") as model:
            best = problem.exact_objective(on_gpu(model["coef"])[0])
    if not abs(runs[-1][-1]["objective"] - best) <= 1e-6 * best:
        raise RuntimeError(f"the objective logged on {name} is not the model's")
    goal = best * (1 + TARGET)
    yield statistics.median(
        next(event["seconds"] for event in run if event["objective"] <= goal) for run in runs
    )
    yield min(torch_lbfgs(problem, goal, history) for history in (10, 10, 30, 100))


def optimum() -> None:
    def measure(name: str) -> Row:
        ours, theirs = times_to_optimum(name)
        return [title(name), duration(ours), duration(theirs), ratio(theirs / ours, 3)]

    header = ["workload", "Lockstep", "torch.optim.LBFGS", "speed-up"]
    table(f"Time to F <= F* (1 + {TARGET:g})", header, map(measure, SCALES))


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (dense, sparse, adam, optimum)}
    if not set(sys.argv[1:]) <= set(suites):
        sys.exit(__doc__)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for chosen in sys.argv[1:] or suites:
        suites[chosen]()
