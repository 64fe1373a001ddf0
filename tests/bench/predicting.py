"""Prediction against scikit-learn's predict_proba, on the same rows with the same coefficients.

In memory, Lockstep is called through its shared library, and computes in float64. Both sides refuse values
that are not finite. The peer is timed with float64 coefficients, which give the same answer, and float32.

From a file, each side reads the rows and writes probabilities and labels as HDF5. Lockstep's time also covers
starting the program, the metrics and flushing to the disk; the peer's leaves out starting Python.
"""

import argparse
import ctypes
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


class Error(ctypes.Structure):
    _fields_ = (("status", ctypes.c_int), ("message", ctypes.c_char * 2044))


class Predictor:
    """A model in liblockstep, in this process alone."""

    def __init__(self, model: Path) -> None:
        self.library = ctypes.CDLL(str(next(LOCKSTEP.parent.rglob("liblockstep.so"))))
        self.library.lockstep_default_options.restype = Options
        self.options = ctypes.byref(self.library.lockstep_default_options())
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


def measure(name: str, folder: Path) -> list[str]:
    source, model, out = datasets.path(name), folder / f"{name}.h5", folder / "out.h5"
    loss = "softmax" if name.endswith("softmax") else "logistic"
    lockstep("train", source, "--loss", loss, "--method", "sgd", "--max-steps", 100, "-o", model)
    x, _ = datasets.read(source)
    ours = Predictor(model)
    narrow, wide = peer_model(model, np.float32), peer_model(model, np.float64)
    np.testing.assert_allclose(ours.probabilities(x)[:5000], wide.predict_proba(x[:5000]), atol=1e-11)

    our_memory = median_seconds(lambda: ours.probabilities(x), 7)
    peer_narrow = median_seconds(lambda: narrow.predict_proba(x), 5)
    peer_wide = median_seconds(lambda: wide.predict_proba(x))
    our_file = median_seconds(lambda: lockstep("predict", model, source, "-o", out, "--force"))
    peer_file = median_seconds(lambda: peer_from_file(wide, source, out))
    in_memory = [f"{duration(peer)}, {ratio(peer / our_memory, GOAL)}" for peer in (peer_wide, peer_narrow)]
    return [
        name,
        duration(our_memory),
        *in_memory,
        duration(our_file),
        f"{duration(peer_file)}, {ratio(peer_file / our_file)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=datasets.REFERENCE)
    names = parser.parse_args().workloads
    header = ["workload", "in memory", "peer, float64", "peer, float32", "from a file", "peer, float64"]
    with scratch() as folder:
        table("Predicting probabilities", header, (measure(name, folder) for name in names))


if __name__ == "__main__":
    main()
