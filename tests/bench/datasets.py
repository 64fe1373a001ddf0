"""The benchmark's data files, each made on first use. All hold float32 /X, dense or CSR, and /y."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from harness import SHARED, WORKLOADS

Rows = tuple[Any, NDArray[Any]]

REFERENCE = ["fashion-binary", "fashion-softmax", "tall", "wide", "text", "clicks"]
# The generated workloads again with seed 2, at these shares of their rows.
RESEEDED = {"tall-2": 0.25, "wide-2": 0.2, "text-2": 0.25, "clicks-2": 0.15}


def read(source: Path) -> Rows:
    with h5py.File(source) as file:
        x, y = file["X"], file["y"][()]
        if isinstance(x, h5py.Dataset):
            return x[()], y
        parts = tuple(x[part][()] for part in ("data", "indices", "indptr"))
        return scipy.sparse.csr_matrix(parts, tuple(x.attrs["shape"])), y


def write(target: Path, x: Any, y: NDArray[Any]) -> None:
    with h5py.File(target, "w") as file:
        file["y"] = y
        if scipy.sparse.issparse(x):
            file["X/data"] = x.data.astype(np.float32)
            file["X/indices"] = x.indices.astype(np.int32)
            file["X/indptr"] = x.indptr.astype(np.int64)
            file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": x.shape})
        else:
            file["X"] = x.astype(np.float32)


def with_counts(name: str) -> Rows:
    """A data set's rows with Poisson labels, whose log rates have mean 0 and deviation 0.5."""
    x, _ = read(path(name))
    random = np.random.default_rng(3)
    margins = x @ random.standard_normal(x.shape[1], np.float32)
    rates = np.exp(np.clip((margins - margins.mean()) / margins.std() / 2, -4, 4))
    return x, random.poisson(rates).astype(np.int16)


def public(name: str) -> Rows:
    """A real data set, with its classes numbered from 0."""
    from sklearn.datasets import load_svmlight_file

    folder = SHARED / "data"
    if name == "usps":
        with h5py.File(folder / "usps.h5") as file:
            x, y = file["train/data"][()], file["train/target"][()]
    elif name == "shuttle":
        cells = np.loadtxt(folder / "shuttle.tsv.gz", skiprows=1)
        x, y = cells[:, :-1], cells[:, -1]
    else:
        x, y = load_svmlight_file(folder / ("a9a" if name == "a9a" else "news20_tfidf_20class.svm.gz"))
    classes = np.unique(y, return_inverse=True)[1]
    return x, (classes >= 10 if name == "news20-binary" else classes).astype(np.int8)


def generate(kind: str, folder: Path, *options: str) -> Path:
    maker = SHARED / "workloads" / "make.py"
    subprocess.run([sys.executable, maker, folder, kind, *options], check=True, stdout=sys.stderr)
    return folder / f"{kind}.h5"


def make(name: str, folder: Path) -> Path:
    if name in REFERENCE or name in RESEEDED:
        kind = name.removesuffix("-2")
        options = ["--seed", "2", "--scale", str(RESEEDED[name])] if name in RESEEDED else []
        return generate(kind, folder, *options)
    made = folder / f"{name}.h5"
    write(made, *(with_counts(name.replace("-counts", "-2")) if name.endswith("-counts") else public(name)))
    return made


def once(target: Path, maker: Callable[[Path], Path]) -> Path:
    """The file, which a maker writes into a temporary folder if it is not there yet."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            maker(Path(folder)).rename(target)
    return target


def path(name: str) -> Path:
    target = (WORKLOADS if name in REFERENCE else WORKLOADS / "untuned") / f"{name}.h5"
    return once(target, lambda folder: make(name, folder))


def scaled(kind: str, scale: float) -> Path:
    """A generated workload with `scale` times its rows."""
    target = WORKLOADS / f"scale{scale:g}" / f"{kind}.h5"
    return once(target, lambda folder: generate(kind, folder, "--scale", str(scale)))


if __name__ == "__main__":
    for dataset in sys.argv[1:] or REFERENCE:
        path(dataset)
