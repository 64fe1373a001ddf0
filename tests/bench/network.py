"""Training over a slow network: one single-threaded rank on each of two TCP hosts at 1 Gbit/s. Needs root.

The times are `seconds` in the log's end event, and the bytes are what rank 0 hands to MPI.
"""

import argparse
import math
from pathlib import Path

import h5py

import datasets
from harness import LOCKSTEP, Event, duration, ratio, read_log, run, scratch, table

SCALE, GOAL = 4, 1.4
BATCHES = (64, 512, 4096)
STEPS = 100


def train(hosts: int, data: Path, *options: object) -> Event:
    with scratch() as folder:
        log = folder / "log.jsonl"
        outputs = ("-o", folder / "model.h5", "--log", log)
        launcher = (Path(__file__).with_name("hosts.sh"), hosts)
        run(*launcher, LOCKSTEP, "train", data, *outputs, "--threads", 1, "--no-intercept", *options)
        return read_log(log)[-1]


def speed_up(name: str, repeats: int) -> list[str]:
    """The two layouts take turns, so that a slow spell of the machine falls on both."""
    data = datasets.scaled(name, SCALE)
    turns = [(train(1, data), train(2, data)) for _ in range(repeats)]
    one, two = (
        sorted(ends, key=lambda end: end["seconds"])[repeats // 2] for ends in zip(*turns, strict=True)
    )
    if not math.isclose(one["objective"], two["objective"], rel_tol=1e-6):
        raise RuntimeError(f"{name}: one host ends at {one['objective']}, and two at {two['objective']}")
    return [
        name,
        *(f"{duration(end['seconds'])}, {end['passes']:.1f} passes" for end in (one, two)),
        duration(two["communication"]["mean"]),
        duration(two["waiting"]["mean"]),
        f"{two['bytes_sent'] / 1e6:.3g} MB",
        ratio(one["seconds"] / two["seconds"], GOAL),
    ]


def step_traffic(batch: int) -> list[str]:
    """The difference between two runs cancels what is sent at the start and at the end."""
    data = datasets.path("clicks")
    with h5py.File(data) as file:
        rows, columns = file["X"].attrs["shape"]
        nonzeros = len(file["X/data"]) / rows * batch / 2
    options = ("--method", "sgd", "--batch", batch, "--step", 1, "--eval-every", 0, "--max-steps")
    short, long = (train(2, data, *options, steps)["bytes_sent"] for steps in (STEPS, 2 * STEPS))
    sent = (long - short) / STEPS
    return [
        str(batch),
        f"{nonzeros:,.0f}",
        f"{sent:,.0f}",
        f"{sent / nonzeros:.1f}",
        f"{sent / 8 / columns:.2%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    header = ["workload", "1 host", "2 hosts", "communication", "waiting", "sent", "speed-up"]
    table(f"auto at {SCALE} times the rows", header, (speed_up(name, repeats) for name in ("tall", "wide")))
    header = ["batch", "a rank's non-zeros", "bytes sent", "bytes a non-zero", "share of a dense gradient"]
    table("One SGD step on clicks, on two hosts", header, map(step_traffic, BATCHES))


if __name__ == "__main__":
    main()
