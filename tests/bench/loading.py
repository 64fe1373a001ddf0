"""Reading HDF5: loading beside h5py, plain and gzip-chunked; peak memory; and streaming beyond memory.

Files are read from the page cache. Lockstep's time is `loading` in its log, the greatest over ranks, which
includes checking every value and encoding the labels; h5py's is reading /X and /y whole, unchecked.
"""

import argparse
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py

from harness import (
    LOCKSTEP,
    WORKLOADS,
    Event,
    duration,
    lockstep,
    median_seconds,
    ratio,
    read_log,
    scratch,
    table,
)

NAMES = ("fashion-binary", "tall", "wide", "text", "clicks")
MB = 1e6
SGD = ("--method", "sgd", "--step", "0.01", "--batch", "4096", "--eval-every", "0", "--force")
# A child's peak counts from its parent's, so a small process starts the one that is measured.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""


def arrays(file: h5py.File) -> list[h5py.Dataset]:
    features = file["X"]
    return [*([features] if isinstance(features, h5py.Dataset) else features.values()), file["y"]]


def read_with_h5py(path: Path) -> None:
    with h5py.File(path) as file:
        _held = [array[:] for array in arrays(file)]


def read_plainly(path: Path) -> None:
    """Every byte, into one buffer that stays in cache: the fastest that a file can be read."""
    buffer = bytearray(1 << 18)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def train(path: Path, folder: Path, *options: object, ranks: int = 1) -> Event:
    log = folder / "log.jsonl"
    lockstep("train", path, "-o", folder / "model.h5", "--log", log, *SGD, *options, ranks=ranks)
    return read_log(log)[-1]


def loading(path: Path, folder: Path, ranks: int, threads: int) -> float:
    runs = (train(path, folder, "--max-steps", 1, "--threads", threads, ranks=ranks) for _ in range(3))
    return float(statistics.median(end["loading"]["greatest"] for end in runs))


def peak_bytes(path: Path, folder: Path, *options: object) -> int:
    command = [LOCKSTEP, "train", path, "-o", folder / "model.h5", *SGD, "--epochs", 1, *options]
    return int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, *map(str, command)]))


def compare(path: Path, folder: Path, goal: float) -> list[str]:
    peer = median_seconds(partial(read_with_h5py, path))
    times = [loading(path, folder, ranks, threads) for ranks, threads in ((1, 1), (1, 2), (2, 1))]
    return [duration(peer), *map(duration, times), ratio(peer / times[-1], goal)]


def plain(path: Path, folder: Path) -> list[str]:
    return compare(path, folder, 1)


def gzip(path: Path, folder: Path) -> list[str]:
    packed = folder / "gzip.h5"
    with h5py.File(path) as source, h5py.File(packed, "w") as target:
        for array in arrays(source):
            target.create_dataset(array.name, data=array[:], compression="gzip", compression_opts=1)
        target["X"].attrs.update(source["X"].attrs)
    return compare(packed, folder, 1.7)


def memory(path: Path, folder: Path) -> list[str]:
    with h5py.File(path) as file:
        shard = sum(array.nbytes for array in arrays(file))
        rows = len(file["y"])
    allowed = 1.1 * shard + 32 * rows + 64 * MB
    peak = peak_bytes(path, folder)
    return [
        f"{shard / MB:.0f} MB",
        f"{peak / MB:.0f} MB" + " (over)" * (peak > allowed),
        f"{allowed / MB:.0f} MB",
    ]


def epoch(path: Path, folder: Path, *options: object) -> float:
    short, long = (train(path, folder, "--threads", 1, "--epochs", count, *options) for count in (1, 5))
    return float(long["seconds"] - short["seconds"]) / 4


def streaming(path: Path, folder: Path) -> list[str]:
    """The file is named as often as makes it ten times a limit in which a process has room."""
    limit = 160 * MB
    copies = -(-int(10 * limit) // path.stat().st_size)
    (folder / "list").write_text(f"{path}\n" * copies)
    listed = Path(f"@{folder / 'list'}")
    reading = copies * median_seconds(partial(read_plainly, path))
    computing = copies * epoch(path, folder)
    streamed = epoch(listed, folder, "--memory", int(limit))
    peak = peak_bytes(listed, folder, "--memory", int(limit))
    return [
        f"{copies * path.stat().st_size / MB:.0f} MB",
        f"{peak / MB:.0f} of {limit / MB:.0f} MB",
        *map(duration, (reading, computing, streamed)),
        ratio(max(reading, computing) / streamed, 0.7),
    ]


LOADING = ("h5py", "1 thread", "2 threads", "2 ranks", "2 ranks against h5py")
GROUPS = {
    "plain": (plain, "Loading an uncompressed file", LOADING),
    "gzip": (gzip, "Loading a gzip-chunked file", LOADING),
    "memory": (memory, "Peak memory of an SGD epoch", ("rows", "peak", "1.1 x rows + 32 B a row + 64 MB")),
    "streaming": (
        streaming,
        "A streamed SGD epoch, one thread computing and one reading",
        ("data", "peak memory", "reading", "computing", "streamed", "against the slower"),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chosen", nargs="*", metavar="NAME", help=f"from: {', '.join([*GROUPS, *NAMES])}")
    chosen = parser.parse_args().chosen
    if unknown := set(chosen) - {*GROUPS, *NAMES}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")

    def rows(group: str) -> Iterator[list[str]]:
        for name in [name for name in NAMES if name in chosen] or NAMES:
            with scratch() as folder:
                yield [name, *GROUPS[group][0](WORKLOADS / f"{name}.h5", folder)]

    for group in [group for group in GROUPS if group in chosen] or GROUPS:
        _, title, header = GROUPS[group]
        table(title, ("workload", *header), rows(group))


if __name__ == "__main__":
    main()
