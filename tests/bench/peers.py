"""Other libraries' solvers behind one interface, each set up to minimise exactly Lockstep's objective.

Setting a peer up puts the rows in its favourite precision and layout, and is not timed. What comes back
fits from zero with a given effort: an iteration count, or for solvers that only take a tolerance, the
exponent in 10^(-effort / 4). Input checks and convergence tests are off wherever a library allows.
"""

import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
import sklearn
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from harness import CORES
from problems import Data, Matrix, Model

Fit = Callable[[int], Model]

NEVER = 1e-15  # a tolerance that leaves the iteration count in charge
MAX_HESSIAN = 4096  # the most parameters at which solvers that form the whole Hessian are tried

sklearn.set_config(assume_finite=True)
warnings.simplefilter("ignore")  # stopping a peer early is the point
logging.disable(logging.WARNING)


@dataclass(frozen=True)
class Peer:
    library: str
    solver: str
    bits: int = 32
    by_column: bool = False

    def __str__(self) -> str:
        return f"{self.library} {self.solver} f{self.bits}" + " by column" * self.by_column

    @property
    def superlinear(self) -> bool:
        return self.solver.startswith(("newton-", "irls-"))

    @property
    def takes_tolerance(self) -> bool:
        return self.library in ("liblinear", "skglm")

    def set_up(self, data: Data) -> Fit:
        x = data.x if self.bits == 32 else data.x64
        if self.by_column:
            x = x.tocsc() if data.sparse else np.asfortranarray(x)
        return LIBRARIES[self.library](self.solver, x, data)


def tolerance(effort: int) -> float:
    return float(10 ** (-effort / 4))


def fitted(estimator: Any, x: Matrix, y: Any) -> Model:
    estimator.fit(x, y)
    return Model(estimator.coef_, getattr(estimator, "intercept_", 0.0))


def scikit_learn(solver: str, x: Matrix, data: Data, tol: float = NEVER) -> Fit:
    problem = data.problem
    y = data.y.astype(x.dtype) if problem.loss in ("squared", "poisson") else data.y

    def fit(effort: int) -> Model:
        common = {"solver": solver, "fit_intercept": problem.intercept, "max_iter": effort, "tol": tol}
        if problem.loss == "squared":
            return fitted(Ridge(problem.l2, **common), x, y)
        if problem.loss == "poisson":
            return fitted(PoissonRegressor(alpha=problem.l2 / data.rows, **common), x, y)
        strength = problem.l1 + problem.l2
        return fitted(
            LogisticRegression(C=1 / strength, l1_ratio=problem.l1 / strength, random_state=0, **common), x, y
        )

    return fit


def cyanure(solver: str, x: Matrix, data: Data) -> Fit:
    from cyanure.estimators import Classifier, Regression

    problem = data.problem
    # Cyanure's squared hinge is half of Lockstep's.
    strength = (problem.l1 + problem.l2) / data.rows / (2 if problem.loss == "squared-hinge" else 1)
    y = data.y.astype(x.dtype)

    def fit(effort: int) -> Model:
        common = {
            "penalty": "l1" if problem.l1 else "l2",
            "lambda_1": strength,
            "fit_intercept": problem.intercept,
            "solver": solver,
            "max_iter": effort,
            "tol": NEVER,
            "duality_gap_interval": effort + 1,
            "n_threads": CORES,
            "verbose": False,
            "safe": False,
        }
        loss = "sqhinge" if problem.loss == "squared-hinge" else "logistic"
        model = fitted(
            Regression(**common) if problem.loss == "squared" else Classifier(loss, **common), x, y
        )
        return Model(model.coef.T, model.intercept)

    return fit


def snapml(solver: str, x: Matrix, data: Data) -> Fit:
    from snapml import LinearRegression, LogisticRegression, SupportVectorMachine

    problem = data.problem
    y = data.y.astype(np.float32)
    # Its primal ridge solver fits an intercept but reports 0; the means give the right one.
    mend = problem.intercept and problem.loss == "squared"
    means = np.ravel(data.x64.mean(axis=0)) if mend else None

    def fit(effort: int) -> Model:
        common = {
            "regularizer": float(problem.l1 + problem.l2),
            "fit_intercept": problem.intercept,
            "max_iter": effort,
            "tol": NEVER,
            "n_jobs": CORES,
        }
        if problem.loss == "squared-hinge":
            return fitted(SupportVectorMachine("squared_hinge", **common), x, y)
        estimator = LinearRegression if problem.loss == "squared" else LogisticRegression
        model = fitted(estimator(dual=solver == "dual", penalty="l1" if problem.l1 else "l2", **common), x, y)
        return model if means is None else Model(model.coef, data.y.mean() - means @ np.ravel(model.coef))

    return fit


LIBLINEAR_SOLVERS = {
    "logistic": {"newton": 0, "dual": 7, "newglmnet": 6},
    "squared-hinge": {"newton": 2, "dual": 1},
    "squared": {"newton": 11, "dual": 12},
}


def liblinear(solver: str, x: Matrix, data: Data) -> Fit:
    from liblinear import liblinearutil

    problem = data.problem
    regression = problem.loss == "squared"
    rows = liblinearutil.problem(data.y.astype(float), x if data.sparse else every_cell(x))
    cost = 1 / (problem.l1 + problem.l2) / (2 if regression else 1)
    options = f"-q -s {LIBLINEAR_SOLVERS[problem.loss][solver]} -c {cost} -p 0"
    if solver != "dual" or problem.loss == "squared-hinge":
        options += f" -m {CORES}"
    if problem.intercept:
        # The dual solvers always penalise the intercept, and count if they reach the target all the same.
        options += " -B 1" if solver == "dual" else " -B 1 -R"

    def fit(effort: int) -> Model:
        # The dual solvers' tolerance is absolute, and is already tight at 0.1.
        model = liblinearutil.train(
            rows, f"{options} -e {tolerance(effort) * (30 if solver == 'dual' else 1)}"
        )
        sign = 1 if regression or model.label[0] == 1 else -1
        weights = sign * np.ctypeslib.as_array(model.w, (data.columns + problem.intercept,))
        return Model(weights[: data.columns], weights[-1] if problem.intercept else 0.0)

    return fit


def every_cell(x: Matrix) -> Matrix:
    """A dense matrix as CSR, without SciPy's slow detour through coordinates."""
    rows, columns = x.shape
    indices = np.tile(np.arange(columns, dtype=np.int32), rows)
    matrix = scipy.sparse.csr_matrix((x.flatten(), indices, np.arange(rows + 1) * columns), x.shape)
    matrix.eliminate_zeros()
    return matrix


def glum(solver: str, x: Matrix, data: Data) -> Fit:
    from glum import GeneralizedLinearRegressor

    problem = data.problem
    strength = problem.l1 + problem.l2
    y = data.y.astype(x.dtype)

    def fit(effort: int) -> Model:
        estimator = GeneralizedLinearRegressor(
            family={"logistic": "binomial", "squared": "normal", "poisson": "poisson"}[problem.loss],
            alpha=strength / data.rows,
            l1_ratio=problem.l1 / strength,
            fit_intercept=problem.intercept,
            solver=solver,
            max_iter=effort,
            gradient_tol=1e-8,
            check_input=False,
        )
        return fitted(estimator, x, y)

    return fit


def skglm(solver: str, x: Matrix, data: Data) -> Fit:
    from skglm.datafits import Logistic
    from skglm.penalties import L1
    from skglm.solvers import ProxNewton

    problem = data.problem
    signs = 2.0 * data.y - 1

    def solve(iterations: int, tol: float) -> Model:
        method = ProxNewton(max_iter=iterations, tol=tol, fit_intercept=problem.intercept)
        weights = method.solve(x, signs, Logistic(), L1(problem.l1 / data.rows))[0]
        return Model(weights[: data.columns], weights[-1] if problem.intercept else 0.0)

    solve(1, 1e-8)  # compiles its kernels
    return lambda effort: solve(100, tolerance(effort + 10))


LIBRARIES: dict[str, Callable[[str, Matrix, Data], Fit]] = {
    "scikit-learn": scikit_learn,
    "cyanure": cyanure,
    "snapml": snapml,
    "liblinear": liblinear,
    "glum": glum,
    "skglm": skglm,
}


def both_precisions(library: str, *solvers: str, by_column: bool = False) -> Iterator[Peer]:
    return (Peer(library, solver, bits, by_column) for solver in solvers for bits in (32, 64))


def hessian_peers(data: Data) -> Iterator[Peer]:
    problem = data.problem
    if data.columns * data.outputs > MAX_HESSIAN or problem.loss == "squared-hinge":
        return
    if not problem.l1:
        yield from both_precisions(
            "scikit-learn", "cholesky" if problem.loss == "squared" else "newton-cholesky"
        )
    if problem.loss != "softmax":
        yield from both_precisions("glum", "irls-cd" if problem.l1 else "irls-ls", by_column=data.sparse)


def other_peers(data: Data) -> Iterator[Peer]:
    loss = data.problem.loss
    if data.problem.l1:
        yield Peer("liblinear", "newglmnet", 64)
        yield from both_precisions("cyanure", "qning-miso", "catalyst-miso", "qning-ista")
        yield Peer("snapml", "primal", by_column=True)
        yield Peer("skglm", "prox-newton", 64, by_column=True)
        yield Peer("scikit-learn", "saga")
        return
    if loss not in ("poisson", "softmax"):  # Snap ML and LIBLINEAR only fit one class against the rest
        yield Peer("snapml", "dual")
    if loss in ("logistic", "squared"):
        yield Peer("snapml", "primal", by_column=True)
    if loss != "poisson":
        yield from both_precisions("cyanure", "qning-miso")
    if loss != "squared-hinge":
        solvers = {"squared": ("lsqr", "sparse_cg"), "poisson": ("lbfgs",)}.get(loss, ("lbfgs", "newton-cg"))
        yield from both_precisions("scikit-learn", *solvers)
    if loss == "poisson":
        yield from both_precisions("glum", "lbfgs", by_column=data.sparse)
        return
    yield from both_precisions("cyanure", "catalyst-miso")
    if loss != "softmax":
        yield from (Peer("liblinear", "newton", 64), Peer("liblinear", "dual", 64))
    if not data.sparse:
        yield from both_precisions("cyanure", "acc-svrg")
    if loss != "squared-hinge" and not (loss == "squared" and data.sparse and data.problem.intercept):
        yield Peer("scikit-learn", "saga")


def candidates(data: Data) -> list[Peer]:
    """Every peer that can solve the problem, the likely winners first: they set the others' time limit."""
    if data.columns * data.outputs <= 200:
        return [*hessian_peers(data), *other_peers(data)]
    return [*other_peers(data), *hessian_peers(data)]


def solve_tightly(data: Data) -> Model:
    """The optimum, from a float64 Newton-type solver run to rounding level."""
    problem = data.problem
    if problem.l1 or problem.loss == "squared-hinge":
        return Peer("liblinear", "newglmnet" if problem.l1 else "newton", 64).set_up(data)(28)
    small = data.columns * data.outputs <= 1000
    solver = {"squared": "lsqr", "poisson": "lbfgs"}.get(problem.loss, "newton-cg")
    if small and problem.loss != "squared":
        solver = "newton-cholesky"
    return scikit_learn(solver, data.x64, data, tol=1e-10)(10_000)
