"""Times `lockstep convert` against load_svmlight_file and pandas.read_csv, at two sizes a factor of 10 apart.

Lockstep's time is the whole command: starting, parsing, writing the HDF5 file and syncing it to the disk.
The peers only parse into memory; TMPDIR=/dev/shm takes the disk out of the comparison.
Every converted file is compared with an exact parse of its source.
"""

import argparse
import csv
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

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


def write_reals(path: Path, *, form: str, separator: str = ",") -> None:
    np.savetxt(path, RANDOM.standard_normal((ROWS, 40)), fmt=form, delimiter=separator)


def write_integers(path: Path) -> None:
    np.savetxt(path, RANDOM.geometric(0.05, (ROWS, 100)), fmt="%d", delimiter=",")


def write_gaps(path: Path) -> None:
    values = RANDOM.standard_normal((ROWS, 40))
    values[:, :-1][RANDOM.random((ROWS, 39)) < 0.05] = np.nan
    pd.DataFrame(values).to_csv(path, header=False, index=False, float_format="%.6g")


def write_mixed(path: Path, *, quoting: int = csv.QUOTE_MINIMAL) -> None:
    numbers = [RANDOM.lognormal(3, 2, ROWS).round(2) for _ in range(20)]
    words = [RANDOM.choice(["north", "south", "east", "west"], ROWS) for _ in range(10)]
    pd.DataFrame(dict(enumerate(words + numbers))).to_csv(path, header=False, index=False, quoting=quoting)


def write_tokens(path: Path) -> None:
    """As in logs of clicks: counts, and words of which a few are common and most are rare."""
    tokens = np.array([f"w{token:07x}" for token in RANDOM.integers(0, 1 << 28, 100_000)])
    words = [tokens[RANDOM.zipf(1.2, ROWS) % len(tokens)] for _ in range(20)]
    counts = [RANDOM.geometric(0.05, ROWS) for _ in range(11)]
    pd.DataFrame(dict(enumerate(words + counts))).to_csv(path, header=False, index=False)


def write_census(path: Path) -> None:
    counts = [RANDOM.geometric(10.0 ** -(1 + column % 4), ROWS) for column in range(7)]
    levels = (8, 16, 7, 14, 6, 5, 2, 41)
    words = [RANDOM.choice([f"{'level' * (1 + k % 3)}-{k}" for k in range(n)], ROWS) for n in levels]
    pd.DataFrame(dict(enumerate(words + counts))).to_csv(path, header=False, index=False)


def write_narrow(path: Path) -> None:
    np.savetxt(path, RANDOM.standard_normal((5 * ROWS, 4)), fmt="%.4f", delimiter=",")


@dataclass
class Case:
    name: str
    write: Callable[[Path], None]
    options: tuple[str, ...] = ()
    separator: str = ","


CASES = [
    Case("LIBSVM, fractions", partial(write_libsvm, ones=False)),
    Case("LIBSVM, ones", partial(write_libsvm, ones=True)),
    Case("CSV, 6 digits", partial(write_reals, form="%.6g")),
    Case("CSV, 17 digits", partial(write_reals, form="%.17g")),
    Case("CSV, small integers", write_integers),
    Case("CSV, 4 columns and 5 times the rows", write_narrow),
    Case("CSV, gaps", write_gaps, ("--missing", "mean")),
    Case("Spaces", partial(write_reals, form="%.6g", separator=" "), separator=" "),
    Case("Aligned", partial(write_reals, form="%10.5f", separator=" "), separator=r"\s+"),
    Case("CSV, words and prices", write_mixed),
    Case("CSV, quoted words and prices", partial(write_mixed, quoting=csv.QUOTE_NONNUMERIC)),
    Case("CSV, many levels and counts", write_census),
    Case("CSV, hashed words and counts", write_tokens, ("--hash", "20")),
]


def read(case: Case, source: Path) -> Any:
    if case.name.startswith("LIBSVM"):
        return load_svmlight_file(str(source))
    return pd.read_csv(source, header=None, sep=case.separator)


def same_table(case: Case, frame: pd.DataFrame, file: h5py.File) -> bool:
    if not np.array_equal(file["y"], frame.pop(frame.columns[-1])):
        return False
    numbers = frame.select_dtypes("number")
    matrix = x = file["X"]
    if isinstance(x, h5py.Group):
        matrix = sp.csr_matrix((x["data"][:], x["indices"][:], x["indptr"][:]), x.attrs["shape"])
    if "--hash" in case.options:
        words = matrix[:, numbers.shape[1] :].sum(axis=1)
        return np.array_equal(matrix[:, : numbers.shape[1]].toarray(), numbers) and bool(
            np.all(words == frame.shape[1] - numbers.shape[1])
        )
    pieces = [c.fillna(c.mean()) if name in numbers else pd.get_dummies(c) for name, c in frame.items()]
    slack = 1e-14 if "--missing" in case.options else 0
    dense = matrix.toarray() if sp.issparse(matrix) else matrix[:]
    return np.allclose(dense, pd.concat(pieces, axis=1).to_numpy(float), rtol=0, atol=slack)


def check(case: Case, source: Path, converted: Path) -> None:
    parsed = read(case, source)
    with h5py.File(converted) as file:
        if isinstance(parsed, pd.DataFrame):
            same = same_table(case, parsed, file)
        else:
            truths = {"X/data": parsed[0].data, "X/indices": parsed[0].indices, "y": parsed[1]}
            same = all(np.array_equal(file[name], truth) for name, truth in truths.items())
    if not same:
        raise RuntimeError(f"{case.name} was converted wrongly")


def convert(case: Case, source: Path, converted: Path) -> float:
    """Earlier writes are finished first, so that only this file's are waited for."""
    converted.unlink(missing_ok=True)
    os.sync()
    return seconds(lambda: lockstep("convert", source, *case.options, "-o", converted))


def measure(case: Case, repeats: int, copies: int) -> list[str]:
    with scratch() as folder:
        small, large, converted = folder / "small", folder / "large", folder / "converted.h5"
        case.write(small)
        convert(case, small, converted)
        check(case, small, converted)
        small.write_bytes(small.read_bytes() * copies)
        large.write_bytes(small.read_bytes() * 10)
        ours_small = median(convert(case, small, converted) for _ in range(repeats))
        ours = median(convert(case, large, converted) for _ in range(repeats))
        peer = median_seconds(partial(read, case, large), repeats)
        size = f"{large.stat().st_size / 1e6:.0f} MB"
    goal = 3 if case.name.startswith("LIBSVM") else 1
    return [
        case.name,
        size,
        duration(ours),
        duration(peer),
        ratio(peer / ours, goal),
        ratio(ours / ours_small),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="cases whose name matches this regular expression")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the rows")
    arguments = parser.parse_args()
    table(
        f"Converting {10 * ROWS * arguments.scale:,} rows",
        ["input", "size", "Lockstep", "peer", "speed-up", "time against a tenth of the rows"],
        (
            measure(case, arguments.repeats, arguments.scale)
            for case in CASES
            if re.search(arguments.only, case.name)
        ),
    )
