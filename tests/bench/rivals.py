"""The corner sweep's peers. Each gets LIMIT times Lockstep's time; None means that it needed more."""

import signal
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

import calibration
import peers
from harness import CORES, in_child, seconds
from predicting import peer_from_file, peer_model
from problems import Data, Problem

LIMIT = 2
TOLERANCE = 1e-6
LIBRARIES = {
    "scikit-learn": "sklearn",
    "cyanure": "cyanure.estimators",
    "snapml": "snapml",
    "liblinear": "liblinear",
}

for module in LIBRARIES.values():  # once, and not in every child
    import_module(module)


def to_optimum(
    problem: Problem, source: Path, standardize: bool, objective: float, own: float
) -> float | None:
    """The fastest peer, at the least effort that brings it within the tolerance of Lockstep's objective."""
    data = Data(replace(problem, target=2 * TOLERANCE), source)
    if standardize:
        data.x = StandardScaler(with_mean=not data.sparse).fit_transform(data.x)
    _ = data.x64
    record = calibration.Record(data.problem)
    record.saved = {"optimum": objective * (1 - TOLERANCE)}
    limit = LIMIT * own
    for peer in peers.candidates(data):
        one_against_rest = problem.loss == "softmax" and peer.library in ("snapml", "liblinear")
        if peer.library in LIBRARIES and not one_against_rest and calibration.worth_trying(record, peer):
            record.verdicts[str(peer)] = calibration.search(record, peer, data, limit)
            limit = min([limit, *(hit.seconds for _, hit in record.ranking())])
    return next((hit.seconds for _, hit in record.ranking()), None)


def attempt(prepare: Callable[..., Callable[[], object]], own: float, *arguments: object) -> float | None:
    try:
        return in_child(prepared, prepare, LIMIT * own, *arguments)
    except BrokenProcessPool:
        return None


def prepared(prepare: Callable[..., Callable[[], object]], limit: float, *arguments: object) -> float:
    """Times what `prepare` returns. The alarm ends the process."""
    action = prepare(*arguments)
    signal.setitimer(signal.ITIMER_REAL, limit + 0.05)
    time = seconds(action)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return time


def epochs(problem: Problem, source: Path, method: str, count: int) -> Callable[[], object]:
    """scikit-learn's method of the same name. Its SGD fits one class against the rest."""
    data = Data(problem, source)
    if method != "sgd":
        return lambda: peers.scikit_learn(method, data.x, data)(count)
    estimator = SGDClassifier("log_loss", alpha=1 / data.rows, max_iter=count, tol=None, n_jobs=CORES)
    return lambda: estimator.fit(data.x, data.y)


def prediction(model: Path, source: Path) -> Callable[[], object]:
    return lambda: peer_from_file(peer_model(model, np.float64), source, source.with_suffix(".peer.h5"))
