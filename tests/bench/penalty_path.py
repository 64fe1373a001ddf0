"""A path of l2 penalties, by `lockstep path` and by LogisticRegressionCV on the same folds."""

import itertools
import statistics

import h5py
import numpy as np
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import PredefinedSplit

from harness import CORES, lockstep, read_log, scratch, seconds
from problems import Array, Data
from training import Layout

FOLDS = 5
STRENGTHS = np.geomspace(1e3, 1e-1, 20)  # l2 times the rows of a fit, which is scikit-learn's 1 / C
AGREEMENT = 1e-3  # the peer's validation losses must come this close to Lockstep's, relatively


def lockstep_path(data: Data, layout: Layout, repeats: int) -> tuple[float, Array]:
    """The median time, and the validation loss at each penalty."""
    penalties = ",".join(map(str, STRENGTHS / (data.rows * (1 - 1 / FOLDS))))
    options = ["--penalties", penalties, "--folds", FOLDS, "--ordered-folds", "--threads", layout.threads]
    times = []
    with scratch() as folder:
        for repeat in range(repeats):
            model, path, log = (folder / f"{repeat}-{name}" for name in ("model.h5", "path.h5", "log.jsonl"))
            files = [data.problem.path, "-o", model, "--path", path, "--log", log]
            lockstep("path", *files, *data.problem.options(data.rows), *options, ranks=layout.ranks)
            times.append(read_log(log)[-1]["seconds"])
        with h5py.File(path) as file:
            return statistics.median(times), np.ravel(file["validation_loss"])


def ordered_folds(labels: Array) -> PredefinedSplit:
    """As --ordered-folds deals them: the rows in line by class, to each fold in turn."""
    folds = np.empty(len(labels), int)
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLDS
    return PredefinedSplit(folds)


def peer_path(data: Data, solver: str, jobs: int, losses: Array) -> float:
    """The time at the loosest tolerance, from the default down, that gives the same validation losses."""
    for tol in (1e-4, 1e-5, 1e-6, 1e-7):
        estimator = LogisticRegressionCV(
            Cs=1 / STRENGTHS,
            l1_ratios=(0,),
            fit_intercept=data.problem.intercept,
            cv=ordered_folds(data.y),
            scoring="neg_log_loss",
            solver=solver,
            tol=tol,
            max_iter=10_000,
            n_jobs=jobs,
            use_legacy_attributes=False,
        )
        time = seconds(lambda: estimator.fit(data.x, data.y))  # noqa: B023 (called at once)
        if np.allclose(-estimator.scores_.reshape(FOLDS, -1).mean(axis=0), losses, rtol=AGREEMENT, atol=0):
            return time
    raise RuntimeError(f"{data.problem.name}: {solver} and Lockstep disagree on the validation losses")


def fastest_peer_path(data: Data, solvers: list[str], losses: Array) -> tuple[float, str]:
    try:
        Parallel(CORES)(delayed(LogisticRegressionCV)() for _ in range(8 * CORES))  # starts the workers
        return min(
            (peer_path(data, solver, jobs, losses), f"LogisticRegressionCV {solver}, n_jobs={jobs}")
            for solver, jobs in itertools.product(solvers, (1, CORES))
        )
    finally:
        get_reusable_executor(reuse=True).shutdown()  # idle workers would keep this process from ending
