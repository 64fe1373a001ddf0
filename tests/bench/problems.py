"""The benchmark's problems, and their objective in plain float64 NumPy."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.special import logsumexp, xlogy

import datasets

Array = NDArray[Any]
Matrix = Any  # a NumPy array or a SciPy sparse matrix


@dataclass(frozen=True)
class Problem:
    """Reach F <= F* (1 + target). The penalties are l2 / rows and l1 / rows."""

    name: str
    dataset: str
    loss: str = "logistic"
    intercept: bool = True
    l2: float = 1
    l1: float = 0
    target: float = 1e-4

    @property
    def path(self) -> Path:
        return datasets.path(self.dataset)

    def options(self, rows: int) -> list[str]:
        """What `lockstep train` must be told; all else is left at its default."""
        options = ["--loss", self.loss]
        if not self.intercept:
            options.append("--no-intercept")
        if self.l1:
            options += ["--l1", repr(self.l1 / rows)]
        elif self.l2 != 1:
            options += ["--l2", repr(self.l2 / rows)]
        return options


WORKLOADS = [
    Problem(name, name, "softmax" if name == "fashion-softmax" else "logistic", intercept=False)
    for name in datasets.REFERENCE
]
# The default command goes on to 1e-6, so a peer must too when whole runs are compared.
WHOLE = [replace(problem, name=f"{problem.name}-whole", target=1e-6) for problem in WORKLOADS]
UNTUNED = [
    *(Problem(name, name) for name in datasets.RESEEDED),
    Problem("tall-tight", "tall-2", target=1e-6),
    Problem("wide-tight", "wide-2", target=1e-6),
    Problem("text-tight", "text-2", target=1e-6),
    Problem("wide-weak", "wide-2", l2=0.01),
    Problem("text-weak", "text-2", l2=0.01),
    Problem("wide-l1", "wide-2", l2=0, l1=1),
    Problem("text-l1", "text-2", l2=0, l1=1),
    Problem("a9a-l1", "a9a", l2=0, l1=1),
    Problem("news20-binary-l1", "news20-binary", l2=0, l1=1),
    Problem("wide-squared", "wide-2", "squared"),
    Problem("text-squared", "text-2", "squared"),
    Problem("tall-poisson", "tall-counts", "poisson"),
    Problem("text-poisson", "text-counts", "poisson"),
    Problem("wide-hinge", "wide-2", "squared-hinge"),
    Problem("text-hinge", "text-2", "squared-hinge"),
    Problem("news20", "news20", "softmax"),
    Problem("news20-binary", "news20-binary"),
    Problem("a9a", "a9a"),
    Problem("shuttle", "shuttle", "softmax"),
    Problem("usps", "usps", "softmax"),
]
GROUPS = {"workloads": WORKLOADS, "untuned": UNTUNED, "whole": WHOLE}
PROBLEMS = {problem.name: problem for group in GROUPS.values() for problem in group}


def select(names: list[str]) -> list[Problem]:
    """The problems and groups named, or all."""
    unknown = set(names) - set(GROUPS) - set(PROBLEMS)
    if unknown:
        raise SystemExit(f"unknown: {', '.join(unknown)}; choose from {', '.join([*GROUPS, *PROBLEMS])}")
    return [problem for name in names or GROUPS for problem in GROUPS.get(name) or [PROBLEMS[name]]]


class Model(NamedTuple):
    coef: Array  # [outputs][columns], or [columns] for one output
    intercept: Array | float

    @staticmethod
    def read(path: Path) -> "Model":
        with h5py.File(path) as file:
            return Model(file["coef"][()], file["intercept"][()])


class Data:
    """A problem's rows in memory. Class labels are 0, 1, ..."""

    def __init__(self, problem: Problem, source: Path | None = None) -> None:
        self.problem = problem
        self.x, self.y = datasets.read(source or problem.path)
        self.rows, self.columns = self.x.shape
        self.sparse: bool = scipy.sparse.issparse(self.x)
        self.outputs = int(self.y.max()) + 1 if problem.loss == "softmax" else 1

    @cached_property
    def x64(self) -> Matrix:
        if self.sparse:
            return scipy.sparse.csr_matrix(
                (self.x.data.astype(float), self.x.indices, self.x.indptr), self.x.shape
            )
        return self.x.astype(float)

    def objective(self, model: Model) -> float:
        coef = np.asarray(model.coef, float).reshape(self.outputs, self.columns)
        margins = self.x64 @ coef.T + np.ravel(model.intercept)
        penalty = self.problem.l2 / 2 * np.square(coef).sum() + self.problem.l1 * np.abs(coef).sum()
        return float(losses(self.problem.loss, margins, self.y).sum() + penalty) / int(self.rows)


def losses(loss: str, margins: Array, labels: Array) -> Any:
    """Each row's loss, from margins of shape [rows][outputs]."""
    z, y = margins[:, 0], labels.astype(float)
    match loss:
        case "logistic":
            return np.logaddexp(0, z) - y * z
        case "softmax":
            return logsumexp(margins, axis=1) - margins[np.arange(len(y)), labels]
        case "squared":
            return np.square(y - z) / 2
        case "poisson":
            return np.exp(z) - y * z + xlogy(y, y) - y
        case "squared-hinge":
            return np.square(np.maximum(0, 1 - (2 * y - 1) * z))
    raise ValueError(f"unknown loss {loss}")
