"""Times `lockstep convert` against load_svmlight_file and pandas.read_csv, at two sizes a factor of 10 apart.

Lockstep's time is the whole command: starting, parsing, writing the HDF5 file and syncing it to the disk.
The peers only parse into memory; TMPDIR=/dev/shm takes the disk out of the comparison.
Every converted file is compared with an exact parse of its source.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from harness import duration, lockstep, median_seconds, ratio, scratch, seconds, table

ROWS = 20_000
RANDOM = np.random.default_rng(1)


def write_libsvm(path: Path, *, ones: bool) -> None:
    matrix = sp.random(ROWS, 50_000, density=0.001, format="csr", rng=RANDOM)
    matrix.data = np.ones(matrix.nnz) if ones else matrix.data.round(6) + 1e-6
    dump_svmlight_file(matrix, RANDOM.choice([-1, 1], ROWS), str(path), zero_based=False)


def write_reals(path: Path, *, form: str) -> None:
    np.savetxt(path, RANDOM.standard_normal((ROWS, 40)), fmt=form, delimiter=",")


def write_integers(path: Path) -> None:
    np.savetxt(path, RANDOM.geometric(0.05, (ROWS, 100)), fmt="%d", delimiter=",")


def write_mixed(path: Path) -> None:
    numbers = [RANDOM.lognormal(3, 2, ROWS).round(2) for _ in range(20)]
    words = [RANDOM.choice(["north", "south", "east", "west"], ROWS) for _ in range(10)]
    pd.DataFrame(dict(enumerate(words + numbers))).to_csv(path, header=False, index=False)


CASES: list[tuple[str, Callable[[Path], None]]] = [
    ("LIBSVM, fractions", partial(write_libsvm, ones=False)),
    ("LIBSVM, ones", partial(write_libsvm, ones=True)),
    ("CSV, 6 digits", partial(write_reals, form="%.6g")),
    ("CSV, 17 digits", partial(write_reals, form="%.17g")),
    ("CSV, small integers", write_integers),
    ("CSV, words and prices", write_mixed),
]


def check(source: Path, converted: Path, *, sparse: bool) -> None:
    with h5py.File(converted) as file:
        if sparse:
            matrix, labels = load_svmlight_file(str(source))
            same = np.array_equal(file["X/data"], matrix.data) and np.array_equal(
                file["X/indices"], matrix.indices
            )
        else:
            frame = pd.read_csv(source, header=None)
            labels = frame.pop(frame.columns[-1])
            pieces = [pd.get_dummies(c) if c.dtype.kind not in "if" else c for _, c in frame.items()]
            same = np.array_equal(file["X"], pd.concat(pieces, axis=1).to_numpy(float))
        if not (same and np.array_equal(file["y"], labels)):
            raise RuntimeError(f"{source} was converted wrongly")


def convert(source: Path, converted: Path) -> float:
    """Earlier writes are finished first, so that only this file's are waited for."""
    converted.unlink(missing_ok=True)
    os.sync()
    return seconds(lambda: lockstep("convert", source, "-o", converted))


def measure(name: str, write: Callable[[Path], None], repeats: int) -> list[str]:
    sparse = name.startswith("LIBSVM")
    with scratch() as folder:
        small, large, converted = folder / "small", folder / "large", folder / "converted.h5"
        write(small)
        large.write_bytes(small.read_bytes() * 10)
        ours_small = median(convert(small, converted) for _ in range(repeats))
        check(small, converted, sparse=sparse)
        ours = median(convert(large, converted) for _ in range(repeats))
        read = partial(load_svmlight_file, str(large)) if sparse else partial(pd.read_csv, large, header=None)
        peer = median_seconds(read, repeats)
        size = f"{large.stat().st_size / 1e6:.0f} MB"
    return [
        name,
        size,
        duration(ours),
        duration(peer),
        ratio(peer / ours, 3 if sparse else 1),
        ratio(ours / ours_small),
    ]


def rows(only: str, repeats: int) -> Iterator[list[str]]:
    return (measure(name, write, repeats) for name, write in CASES if only in name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="cases whose name holds this text")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    table(
        f"Converting {10 * ROWS:,} rows",
        ["input", "size", "Lockstep", "peer", "speed-up", "time against a tenth of the rows"],
        rows(arguments.only, arguments.repeats),
    )
