"""Prediction against scikit-learn's predict_proba, on the same rows with the same coefficients.

In memory, Lockstep is called through its shared library. Both sides refuse values that are not finite. The
peer is timed with float64 coefficients, which give the answer of Lockstep's default, and with float32 ones,
which give that of `--precision f32`.

From a file, each side reads the rows and writes probabilities and labels as HDF5. Lockstep's time also covers
starting the program, the metrics and flushing to the disk; the peer's leaves out starting Python.
"""

import argparse
import ctypes
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

import datasets
from harness import LOCKSTEP, duration, lockstep, median_seconds, ratio, scratch, table

GOAL = 2
FLOAT32, PROBABILITIES = 1, 2
Pointer = ctypes.c_void_p


class Rows(ctypes.Structure):
    _fields_ = [("count", ctypes.c_int64), ("columns", ctypes.c_int32), ("precision", ctypes.c_int)] + [
        (name, Pointer) for name in ("values", "starts", "indices", "labels", "weights", "offsets")
    ]


class Options(ctypes.Structure):
    """Room for lockstep_options, which is only passed on."""

    _fields_ = (("bytes", ctypes.c_int64 * 512),)


class Option(ctypes.Structure):
    """An entry of the table of options, of which only the name is read."""

    _fields_ = (("name", ctypes.c_char_p), ("rest", ctypes.c_int64 * 12))


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 2044))


class Predictor:
    """A model in liblockstep, in this process alone."""

    def __init__(self, model: Path, precision: str = "auto") -> None:
        self.library = ctypes.CDLL(str(next(LOCKSTEP.parent.rglob("liblockstep.so"))))
        self.library.lockstep_default_options.restype = Options
        self.options = ctypes.byref(self.library.lockstep_default_options())
        self.library.lockstep_option_table.restype = ctypes.POINTER(Option)
        option = next(entry for entry in self.library.lockstep_option_table() if entry.name == b"precision")
        self.call("option_parse", ctypes.byref(option), precision.encode(), self.options)
        try:
            self.alone = Pointer(ctypes.addressof(ctypes.c_char.in_dll(self.library, "ompi_mpi_comm_null")))
        except ValueError:
            self.alone = Pointer(0x04000000)  # MPICH's MPI_COMM_NULL
        self.model = Pointer()
        self.call("model_load", self.alone, bytes(model), ctypes.byref(self.model))

    def call(self, name: str, *arguments: object) -> None:
        error = Error()
        if getattr(self.library, f"lockstep_{name}")(*arguments, ctypes.byref(error)):
            raise RuntimeError(error.message.decode())

    def probabilities(self, x: Any) -> NDArray[np.float64]:
        arrays = [x.data, x.indptr.astype(np.int64), x.indices] if scipy.sparse.issparse(x) else [x]
        rows = ctypes.byref(Rows(*x.shape, FLOAT32, *(array.ctypes.data for array in arrays)))
        values = np.empty((x.shape[0], self.library.lockstep_prediction_width(self.model, PROBABILITIES)))
        self.call("predict_rows", self.model, rows, PROBABILITIES, self.options, Pointer(values.ctypes.data))
        return values


def peer_model(model: Path, precision: type) -> Any:
    peer = LogisticRegression()
    with h5py.File(model) as file:
        peer.coef_, peer.intercept_ = (file[name][()].astype(precision) for name in ("coef", "intercept"))
        peer.classes_ = file["classes"][()]
    return peer


def peer_from_file(peer: Any, source: Path, target: Path) -> None:
    probabilities = peer.predict_proba(datasets.read(source)[0])
    with h5py.File(target, "w") as file:
        file["probability"], file["label"] = probabilities, peer.classes_[probabilities.argmax(axis=1)]


def settled(action: Callable[[], object], repeats: int) -> float:
    """The other side's threads go on spinning for a while, and a first call gets unused memory."""
    time.sleep(0.2)
    action()
    return median_seconds(action, repeats)


def measure(name: str, folder: Path) -> list[str]:
    source, model, out = datasets.path(name), folder / f"{name}.h5", folder / "out.h5"
    loss = "softmax" if name.endswith("softmax") else "logistic"
    lockstep("train", source, "--loss", loss, "--method", "sgd", "--max-steps", 100, "-o", model)
    x, _ = datasets.read(source)
    ours, ours_narrow = Predictor(model), Predictor(model, "f32")
    narrow, wide = peer_model(model, np.float32), peer_model(model, np.float64)
    truth = wide.predict_proba(x[:5000])
    np.testing.assert_allclose(ours.probabilities(x)[:5000], truth, atol=1e-11)
    np.testing.assert_allclose(ours_narrow.probabilities(x)[:5000], truth, atol=1e-4)

    pairs = [
        (settled(lambda: ours.probabilities(x), 9), settled(lambda: wide.predict_proba(x), 3)),
        (settled(lambda: ours_narrow.probabilities(x), 9), settled(lambda: narrow.predict_proba(x), 9)),
        (
            settled(lambda: lockstep("predict", model, source, "-o", out, "--force"), 5),
            settled(lambda: peer_from_file(wide, source, out), 3),
        ),
    ]
    return [name, *(f"{duration(own)}, {duration(peer)}: {ratio(peer / own, GOAL)}" for own, peer in pairs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=datasets.REFERENCE)
    names = parser.parse_args().workloads
    header = ["workload", "in memory, float64", "in memory, float32", "from a file, float64"]
    with scratch() as folder:
        table(
            "Predicting probabilities: Lockstep, the peer", header, (measure(name, folder) for name in names)
        )


if __name__ == "__main__":
    main()
