"""A shuffled logistic SGD epoch, against scikit-learn's SGDClassifier and the machine's read bandwidth."""

import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from sklearn.linear_model import SGDClassifier

from harness import CORES, LOCKSTEP, duration, in_child, names_and_repeats, ratio, scratch, seconds, table
from peers import fitted
from problems import PROBLEMS, Data
from training import LAYOUTS, RANKS, SERIAL, epoch_seconds, train


class Case(NamedTuple):
    batch: int
    step: float
    goal: float
    bandwidth_goal: float = 0
    scaling_goal: float | None = None


CASES = {
    "fashion-binary": Case(256, 0.05, goal=15, bandwidth_goal=0.4),
    "wide": Case(256, 10, goal=15, bandwidth_goal=0.5, scaling_goal=1.7),
    "tall": Case(2048, 0.002, goal=15),
    "text": Case(4096, 50, goal=4),
    "clicks": Case(4096, 5, goal=4),
}


def read_bandwidth() -> float:
    """Bytes a second that all cores together read from main memory."""
    with scratch() as folder:
        source, probe = Path(__file__).with_name("bandwidth.c"), folder / "bandwidth"
        flags = ["-O3", "-march=native", "-fopenmp", "-D_GNU_SOURCE"]
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", probe], check=True)
        threads = {"OMP_NUM_THREADS": str(CORES), "OMP_PROC_BIND": "true"}
        return float(subprocess.check_output(probe, env=os.environ | threads))


def peer_epoch(data: Data, case: Case) -> float:
    """SGDClassifier takes one row a step, on one core. As for Lockstep, a difference cancels the set-up."""

    def run(epochs: int) -> float:
        estimator = SGDClassifier(
            "log_loss",
            alpha=1 / data.rows,
            fit_intercept=False,
            max_iter=epochs,
            tol=None,
            learning_rate="constant",
            eta0=case.step / case.batch,
            random_state=0,
        )
        return seconds(lambda: fitted(estimator, data.x, data.y))

    return (run(3) - run(1)) / 2


def single_row_epoch(data: Data, case: Case) -> float:
    """The peer's own method on its one core: a first epoch, set-up included."""
    options = ("--method", "sgd", "--batch", 1, "--step", case.step / case.batch)
    return float(train(data, SERIAL, *options, "--epochs", 1, "--eval-every", 0)[-1]["seconds"])


def epoch_beside_another(data: Data, *options: object) -> float:
    """One thread's epoch while an unconnected run keeps the other core busy. Two ranks at best halve it."""
    with scratch() as folder:
        log = folder / "log.jsonl"
        command = [LOCKSTEP, "train", data.problem.path, "-o", folder / "model.h5", "--log", log, *options]
        command += ["--threads", 1, "--epochs", 10**6, "--eval-every", 0]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as other:
            try:
                while other.poll() is None and not (log.exists() and log.stat().st_size):
                    time.sleep(0.05)
                epoch = epoch_seconds(data, SERIAL, 1, *options)
                if other.poll() is not None:
                    raise RuntimeError(f"the unconnected run ended with status {other.returncode}")
                return epoch
            finally:
                other.kill()


def one_round(data: Data, case: Case) -> dict[object, float]:
    """Every side once, so that a change in the machine's load falls on all of them alike."""
    options = ("--method", "sgd", "--batch", case.batch, "--step", case.step)
    times: dict[object, float] = {"peer": peer_epoch(data, case), "single": single_row_epoch(data, case)}
    for layout in (*LAYOUTS, SERIAL):
        times[layout] = epoch_seconds(data, layout, 1, *options)
    if case.scaling_goal:
        times["unconnected"] = epoch_beside_another(data, *options)
    return times


def row(name: str, bandwidth: float, repeats: int) -> list[str]:
    case, data = CASES[name], Data(PROBLEMS[name])
    rounds = [one_round(data, case) for _ in range(repeats)]
    times = {side: statistics.median(each[side] for each in rounds) for side in rounds[0]}
    scaling = ratio(times[SERIAL] / times[RANKS], case.scaling_goal)
    if case.scaling_goal:
        scaling += f", unconnected {ratio(CORES * times[SERIAL] / times['unconnected'])}"
    size = data.x.data.nbytes + data.x.indices.nbytes if data.sparse else data.x.nbytes

    def share(epoch: float) -> str:
        value = size / epoch / bandwidth
        return f"{value:.0%}" + (
            f" (short of {case.bandwidth_goal:.0%})" if value < case.bandwidth_goal else ""
        )

    return [
        name,
        str(case.batch),
        *(duration(times[side]) for side in ("peer", SERIAL, *LAYOUTS)),
        *(ratio(times["peer"] / times[layout], case.goal) for layout in LAYOUTS),
        *(share(times[layout]) for layout in LAYOUTS),
        scaling,
        ratio(times["peer"] / times["single"], 1),
    ]


def main() -> None:
    names, repeats = names_and_repeats(__doc__, CASES)
    bandwidth = read_bandwidth()
    header = ["workload", "batch", "SGDClassifier", *map(str, (SERIAL, *LAYOUTS))]
    header += [f"{figure}, {layout}" for figure in ("speed-up", "bandwidth") for layout in LAYOUTS]
    header += [f"{RANKS} against {SERIAL}", f"speed-up at batch 1, {SERIAL}"]
    rows = (in_child(row, name, bandwidth, repeats) for name in names)
    table(f"One SGD epoch; {CORES} cores read {bandwidth / 1e9:.1f} GB/s", header, rows)


if __name__ == "__main__":
    main()
