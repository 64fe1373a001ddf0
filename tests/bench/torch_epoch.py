"""Prints the seconds of a steady PyTorch Adam epoch. Runs under the Python that has PyTorch.

The rows are one tensor in memory, indexed by a permutation, and the optimiser is fused: both are faster
than the usual DataLoader and default Adam.
"""

import argparse
import math
import statistics
import tempfile
import time

import h5py
import torch
from torch import distributed, nn

EPOCHS = 6  # the first is a warm-up


def network(columns: int, hidden: int, classes: int) -> nn.Module:
    if not hidden:
        return nn.Linear(columns, classes, bias=False)
    return nn.Sequential(nn.Linear(columns, hidden), nn.ReLU(), nn.Linear(hidden, classes))


def run(rank: int, arguments: argparse.Namespace, meeting_place: str) -> None:
    ranks = arguments.ranks
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    with h5py.File(arguments.data) as file:
        x, y = torch.from_numpy(file["X"][()]), torch.from_numpy(file["y"][()]).long()
    rows, classes = len(y), int(y.max()) + 1
    x, y = x.chunk(ranks)[rank], y.chunk(ranks)[rank]
    model = network(x.shape[1], arguments.hidden, classes)
    if ranks > 1:
        distributed.init_process_group("gloo", f"file://{meeting_place}/store", rank=rank, world_size=ranks)
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True, static_graph=True)
    optimiser = torch.optim.Adam(model.parameters(), arguments.step, weight_decay=1 / rows, fused=True)

    times = []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for batch in torch.randperm(len(y)).split(arguments.batch // ranks):
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(model(x.index_select(0, batch)), y[batch])
            loss.backward()
            optimiser.step()
        times.append(time.perf_counter() - start)
    if not loss.item() < math.log(classes):
        raise RuntimeError("PyTorch did no better than guessing")
    if rank == 0:
        print(statistics.median(times[1:]))
    if ranks > 1:
        distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    for name in ("hidden", "batch", "ranks", "threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--step", type=float, required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(run, (arguments, folder), arguments.ranks, start_method="fork")


if __name__ == "__main__":
    main()
