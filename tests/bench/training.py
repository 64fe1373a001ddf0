"""Timed runs of `lockstep train` and of calibrated peers. Every model is checked by problems.Data."""

import math
import statistics
from typing import NamedTuple

from calibration import Point, Record, measure
from harness import CORES, Event, lockstep, read_log, scratch, seconds
from peers import Peer
from problems import Data, Model

LOG_ERROR = 1e-6  # how far a logged objective, summed from float32 rows, may be from the float64 one
PEER_SECONDS = 5  # a peer's fit is not repeated once its runs have taken this long


class Layout(NamedTuple):
    ranks: int
    threads: int

    def __str__(self) -> str:
        return (
            f"{self.ranks} ranks" if self.ranks > 1 else f"{self.threads} thread" + "s" * (self.threads > 1)
        )


THREADS, RANKS, SERIAL = Layout(1, CORES), Layout(CORES, 1), Layout(1, 1)
LAYOUTS = (THREADS, RANKS)


def train(data: Data, layout: Layout, *options: object, linear: bool = True) -> list[Event]:
    """The events of one run. A linear model's last objective must be that of its saved coefficients."""
    problem = data.problem
    with scratch() as folder:
        model, log = folder / "model.h5", folder / "log.jsonl"
        command = ["train", problem.path, "-o", model, "--log", log, "--threads", layout.threads]
        lockstep(*command, *problem.options(data.rows), *options, ranks=layout.ranks)
        events = read_log(log)
        if linear:
            logged, true = events[-1]["objective"], data.objective(Model.read(model))
            if not math.isclose(logged, true, rel_tol=LOG_ERROR):
                raise RuntimeError(f"{problem.name}: the log ends at {logged}, but the model is at {true}")
    return events


def default_command(data: Data, record: Record, layout: Layout) -> float:
    """The wall time with no log. The saved model must reach the target."""
    with scratch() as folder:
        model = folder / "model.h5"
        command = ["train", data.problem.path, "-o", model, "--threads", layout.threads]
        wall = seconds(lambda: lockstep(*command, *data.problem.options(data.rows), ranks=layout.ranks))
        if not record.reaches(data.objective(Model.read(model))):
            raise RuntimeError(f"{data.problem.name}: the saved model misses the target")
    return wall


def first_hit(run: list[Event], record: Record) -> Event:
    for event in run:
        if record.reaches(event["objective"]):
            return event
    raise RuntimeError(f"{record.problem.name}: ended at a gap of {record.gap(run[-1]['objective']):.1e}")


def median_run(data: Data, record: Record, layout: Layout, repeats: int, *options: object) -> list[Event]:
    """The run that is the median in its time to the target."""
    runs = [train(data, layout, *options) for _ in range(repeats)]
    return sorted(runs, key=lambda run: first_hit(run, record)["seconds"])[repeats // 2]


def epoch_seconds(data: Data, layout: Layout, repeats: int, *options: object, linear: bool = True) -> float:
    """A steady epoch: the difference between a long and a short run, which cancels the set-up."""
    short, long = 2, 12
    times = {}
    for epochs in (short, long):
        limits = ("--epochs", epochs, "--eval-every", 0)
        ends = [train(data, layout, *options, *limits, linear=linear)[-1] for _ in range(repeats)]
        if ends[0]["objective"] >= math.log(max(data.outputs, 2)):
            raise RuntimeError(f"{data.problem.name}: {epochs} epochs did no better than guessing")
        times[epochs] = float(statistics.median(end["seconds"] for end in ends))
    return (times[long] - times[short]) / (long - short)


def peer_to_target(peer: Peer, data: Data, record: Record, repeats: int) -> Point:
    """The median fit at the calibrated effort, raised if a peer that is not repeatable now misses."""
    hit = record.first_hit(peer)
    if hit is None:
        raise RuntimeError(f"{peer} never reached the target of {data.problem.name}")
    fit, effort = peer.set_up(data), hit.effort
    if hit.seconds < 1:
        fit(effort)  # warms caches and thread pools
    points: list[Point] = []
    while len(points) < repeats and sum(point.seconds for point in points) < PEER_SECONDS:
        point = measure(fit, effort, data)
        if record.reaches(point.objective):
            points.append(point)
        elif effort > 2 * hit.effort:
            raise RuntimeError(f"{peer} no longer reaches the target: remove {record.path}")
        else:
            effort = math.ceil(1.05 * effort)
    return sorted(points, key=lambda point: point.seconds)[(len(points) - 1) // 2]
