"""Weak scaling of `auto` on simulated ranks: the real command, built with and run under SimGrid's SMPI.

Each rank has a host of its own, 20,000 rows of the tall workload, and a 100 Gbit/s link to a switch; a
message takes 1 us from host to host. The simulator runs the ranks in turn, and charges each its processor
time between MPI calls. To scale the row work alone to --rows a rank, each row that a kernel takes is charged
for the rows that it stands for, at the price that the plain command pays on 2,000,000 rows with one thread.
"""

import argparse
import os
import re
import statistics
from pathlib import Path
from typing import NamedTuple

import h5py

import datasets
from harness import ROOT, WORK, Event, duration, lockstep, read_log, run, scratch, table

RANKS = (16, 64, 256, 1024)
ROWS, SCALED_ROWS, TALL_ROWS = 20_000, 2_000_000, 4_000_000
OPTIONS = ("--threads", 1, "--no-intercept")
GOAL = 1.25
BUILD = WORK / "build-simulated"
PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="host" suffix="" radical="1-{ranks}" speed="1Gf" bw="100Gbps" lat="0.5us"/>
</platform>
"""
# The links as stated, without the default corrections for TCP, and Open MPI's choice of algorithms.
SETTINGS = ["smpi/bw-factor:0:1", "smpi/lat-factor:0:1", "smpi/coll-selector:ompi", "smpi/cpu-threshold:0"]
SETTINGS += ["smpi/host-speed:1Gf"]  # as the platform's, so a second here is a second there
# Algorithms of log(ranks) rounds. The broadcast that SimGrid would choose starts with ranks^2 messages.
SETTINGS += ["smpi/allgather:bruck", "smpi/allgatherv:ompi_bruck", "smpi/bcast:binomial_tree"]


class Outcome(NamedTuple):
    end: Event
    peaks: list[int]

    @property
    def pass_seconds(self) -> float:
        return float(self.end["seconds"] / self.end["passes"])


def build() -> None:
    """smpicc makes shared objects, which CMake's probes cannot run unless it pretends to be cc."""
    options = ("-DLOCKSTEP_CUDA=OFF", f"-DCMAKE_PROJECT_INCLUDE={Path(__file__).with_suffix('.cmake')}")
    flags = "-DCMAKE_C_FLAGS=-DSMPI_NO_OVERRIDE_MALLOC"
    run("env", "SMPI_PRETEND_CC=1", "CC=smpicc", "cmake", "-S", ROOT, "-B", BUILD, flags, *options)
    run("cmake", "--build", BUILD, "--target", "lockstep_command", "--parallel", len(os.sched_getaffinity(0)))


def first_rows(count: int, target: Path) -> None:
    """A view of the largest data set, so that every size draws from one problem."""
    with (
        h5py.File(datasets.scaled("tall", max(RANKS) * ROWS / TALL_ROWS)) as whole,
        h5py.File(target, "w") as part,
    ):
        for name, source in whole.items():
            layout = h5py.VirtualLayout((count, *source.shape[1:]), source.dtype)
            layout[:] = h5py.VirtualSource(source)[:count]
            part.create_virtual_dataset(name, layout)


def measure_row_seconds() -> float:
    """What a row costs `auto` in a pass, on a real rank that has too many of them for its caches."""
    with scratch() as folder:
        data, log = folder / "data.h5", folder / "log"
        first_rows(SCALED_ROWS, data)

        def once() -> float:
            lockstep("train", data, "-o", folder / "model.h5", "--log", log, "--force", *OPTIONS)
            return Outcome(read_log(log)[-1], []).pass_seconds / SCALED_ROWS

        return statistics.median(once() for _ in range(5))


def simulate(ranks: int, surcharge: float) -> Outcome:
    with scratch() as folder:
        data, log, platform, hosts = (folder / name for name in ("data.h5", "log", "platform.xml", "hosts"))
        first_rows(ranks * ROWS, data)
        platform.write_text(PLATFORM.format(ranks=ranks))
        hosts.write_text("".join(f"host{rank + 1}\n" for rank in range(ranks)))
        settings = [f"--cfg={setting}" for setting in SETTINGS]
        environment = ("env", "LOCKSTEP_MPI=1", f"ROW_SECONDS={surcharge}")
        launcher = (*environment, "smpirun", "-platform", platform, "-hostfile", hosts, *settings)
        options = ("-o", folder / "model.h5", "--log", log, *OPTIONS)
        output = run(*launcher, BUILD / "lockstep", "train", data, *options)
        end, peaks = read_log(log)[-1], list(map(int, re.findall(r"peak bytes (\d+)", output)))
    if end.get("stop") != "converged" or len(peaks) != ranks:
        raise RuntimeError(f"{len(peaks)} of {ranks} ranks finished, and the log ends with {end}")
    return Outcome(end, peaks)


def row(ranks: int, outcome: Outcome, smallest: Outcome) -> list[str]:
    end, growth = outcome.end, outcome.pass_seconds / smallest.pass_seconds
    return [
        f"{ranks:,}",
        f"{end['passes']:.2f}",
        duration(end["seconds"]),
        duration(outcome.pass_seconds),
        f"{growth:.2f}x" + (f" (over {GOAL:g})" if growth > GOAL else ""),
        *(duration(end[part]["mean"] / end["passes"]) for part in ("compute", "waiting", "communication")),
        *(f"{summary(outcome.peaks) / 1e6:.2f} MB" for summary in (statistics.median, max)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", nargs="*", type=int, default=RANKS, help=f"up to {max(RANKS)}")
    parser.add_argument("--rows", type=int, default=SCALED_ROWS, help="that a rank stands for")
    parser.add_argument("--row-seconds", type=float, help="the price of a row, instead of measuring it")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    build()
    row_seconds = arguments.row_seconds or measure_row_seconds()
    surcharge = row_seconds * (arguments.rows / ROWS - 1)

    def median(ranks: int) -> Outcome:
        outcomes = (simulate(ranks, surcharge) for _ in range(arguments.repeats))
        ordered = sorted(outcomes, key=lambda outcome: outcome.pass_seconds)
        return ordered[len(ordered) // 2]

    outcomes = {ranks: median(ranks) for ranks in sorted(arguments.ranks)}
    fewest = min(outcomes)
    header = [
        "ranks",
        "passes",
        "time",
        "a pass",
        f"against {fewest}",
        "computing",
        "waiting",
        "communicating",
    ]
    header += ["median rank's memory", "largest rank's memory"]
    rows = (row(ranks, outcome, outcomes[fewest]) for ranks, outcome in outcomes.items())
    price = f"{row_seconds * 1e9:.3g} ns a row"
    table(f"Simulated: {ROWS:,} rows a rank, scaled to {arguments.rows:,} at {price}", header, rows)


if __name__ == "__main__":
    main()
