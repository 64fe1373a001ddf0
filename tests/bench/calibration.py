"""Finds each problem's optimum, and the least effort with which each peer reaches its target.

The findings are kept in the benchmark's folder, so that a timed run repeats only the best peers' fits.
A peer is dropped once a fit that misses the target has taken SLACK times as long as the best peer.
"""

import argparse
import json
import math
import multiprocessing
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import NamedTuple

import peers
import problems
from harness import CORES, WORK, duration, in_child, table
from peers import Peer
from problems import Data, Problem

SLACK = 1.5
FIRST_LIMITS = (3.0, 30.0, 300.0)  # seconds a fit until a peer reaches the target: one round of all for each
ROUNDING = 3e-7  # how far below the optimum an objective summed from float32 rows may seem to be
RESOLUTION = 0.04  # the search ends when the least effort is known to within this share


class Point(NamedTuple):
    effort: int
    seconds: float
    objective: float


def measure(fit: peers.Fit, effort: int, data: Data) -> Point:
    start = time.perf_counter()
    model = fit(effort)
    seconds = time.perf_counter() - start
    return Point(effort, seconds, data.objective(model))


def estimate(fit: peers.Fit, effort: int, data: Data, limit: float) -> Point:
    """Like `measure`, but with the least time that an idle machine could take: other work upsets no ranking.

    The process is ended by SIGPROF if the fit goes well past the limit.
    """
    signal.setitimer(signal.ITIMER_PROF, CORES * limit + 0.2)
    thread, process = time.thread_time(), time.process_time()
    model = fit(effort)
    seconds = max(time.thread_time() - thread, (time.process_time() - process) / CORES)
    signal.setitimer(signal.ITIMER_PROF, 0)
    objective = data.objective(model)
    return Point(effort, seconds, objective if math.isfinite(objective) else math.inf)


class Record:
    """What is known of one problem. Problems that differ only in their target share a file."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        name = f"{problem.dataset}_{problem.loss}_{problem.intercept:d}_{problem.l2:g}_{problem.l1:g}"
        self.path = WORK / "calibration" / f"{name}.json"
        self.saved = json.loads(self.path.read_text()) if self.path.exists() else {}
        self.round_key = f"round at {problem.target:g}"
        self.verdicts: dict[str, str] = self.saved.setdefault(f"verdicts at {problem.target:g}", {})

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.with_suffix(".part").write_text(json.dumps(self.saved))
        self.path.with_suffix(".part").replace(self.path)

    def gap(self, objective: float) -> float:
        return objective / float(self.saved["optimum"]) - 1

    def reaches(self, objective: float) -> bool:
        if self.gap(objective) < -ROUNDING:
            raise RuntimeError(f"{objective} is below the optimum kept in {self.path}")
        return self.gap(objective) <= self.problem.target

    def points(self, peer: Peer | str) -> list[Point]:
        return sorted(Point(*point) for point in self.saved.get(str(peer), []))

    def first_hit(self, peer: Peer | str) -> Point | None:
        """The least effort that reaches the target. If more effort was faster, its timing was disturbed."""
        hits = [point for point in self.points(peer) if self.reaches(point.objective)]
        return hits[0]._replace(seconds=min(hit.seconds for hit in hits)) if hits else None

    def ranking(self) -> list[tuple[str, Point]]:
        """The peers that reached the target, fastest first."""
        hits = [(name, hit) for name in self.verdicts if (hit := self.first_hit(name))]
        return sorted(hits, key=lambda pair: pair[1].seconds)

    def limit(self) -> float:
        first = FIRST_LIMITS[self.saved.get(self.round_key, 0)]
        return float(min((SLACK * hit.seconds for _, hit in self.ranking()), default=first))

    def next_round(self) -> bool:
        """Gives the slow peers another turn with more time, if none has reached the target."""
        following = self.saved.get(self.round_key, 0) + 1
        if self.ranking() or following == len(FIRST_LIMITS):
            return False
        self.saved[self.round_key] = following
        for name in [name for name, verdict in self.verdicts.items() if verdict == "slow"]:
            del self.verdicts[name]
        return True

    def crossing(self, first: Point, second: Point) -> float:
        """The effort at which the target is met, if the gap falls geometrically through two points."""
        high, low = (math.log(min(max(self.gap(point.objective), 1e-12), 1e12)) for point in (first, second))
        if low >= high:
            return math.inf
        return first.effort + (second.effort - first.effort) * (high - math.log(self.problem.target)) / (
            high - low
        )

    def next_effort(self, peer: Peer, limit: float) -> int | str:
        """The effort to try next, or the verdict: reached, slow or stalled."""
        hit = self.first_hit(peer)
        misses = [point for point in self.points(peer) if not hit or point.effort < hit.effort]
        if not misses:
            return "reached" if hit else 1
        last = misses[-1]
        if hit:
            width = hit.effort - last.effort
            if width <= max(1, RESOLUTION * hit.effort) or min(last.seconds, hit.seconds) > limit:
                return "reached"
            margin = max(1, width // 8)
            return min(max(math.ceil(self.crossing(last, hit)), last.effort + margin), hit.effort - margin)
        if last.seconds > 0.85 * limit:
            return "slow"
        earlier = [point for point in misses if 2 * point.effort <= last.effort]
        if (
            last.effort >= 30
            and earlier
            and self.gap(last.objective) >= 0.97 * self.gap(earlier[-1].objective)
        ):
            return "stalled"
        if peer.takes_tolerance:  # whose cost grows by leaps
            return last.effort + 2
        affordable = last.effort * limit / last.seconds
        needed = self.crossing(misses[-2], last) * 1.1 if len(misses) > 1 else math.inf
        return max(
            last.effort + 1, math.ceil(min(max(needed, 1.3 * last.effort), affordable, 4 * last.effort))
        )


def serve(peer: Peer, data: Data, limit: float, pipe: Connection) -> None:
    fit = peer.set_up(data)
    while True:
        pipe.send(estimate(fit, pipe.recv(), data, limit))


def search(record: Record, peer: Peer, data: Data, limit: float) -> str:
    """Tries one peer in a child process, which can end in mid-fit, and returns the verdict."""
    step = record.next_effort(peer, limit)
    if isinstance(step, str):
        return step
    pipe, far_end = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=serve, args=(peer, data, limit, far_end))
    child.start()
    far_end.close()
    try:
        while isinstance(step, int):
            pipe.send(step)
            record.saved.setdefault(str(peer), []).append(pipe.recv())
            step = record.next_effort(peer, limit)
        return step
    except (EOFError, ConnectionError):
        child.join()
        if record.first_hit(peer):
            return "reached"
        return "slow" if child.exitcode == -signal.SIGPROF else "failed"
    finally:
        child.kill()
        child.join()


def worth_trying(record: Record, peer: Peer) -> bool:
    """float64 is slower than float32, so it gets a turn only where rounding may have been in the way."""
    narrow = record.verdicts.get(str(replace(peer, bits=32)))
    helpless = peer.superlinear and not record.ranking()
    return narrow != "reached" and (narrow != "slow" or record.limit() < 0.1 or helpless)


def entrants(problem: Problem, data: Data) -> list[Peer]:
    """Where a looser target was calibrated, its ranking; of its losers only Newton's method can catch up."""
    everyone = peers.candidates(data)
    loose = Record(replace(problem, target=Problem.target))
    if problem.target >= Problem.target or not loose.verdicts:
        return everyone
    places = {name: place for place, (name, _) in enumerate(loose.ranking())}

    def place(peer: Peer) -> int | None:
        return places.get(str(peer), places.get(str(replace(peer, bits=32))))

    ranked = sorted((peer for peer in everyone if place(peer) is not None), key=lambda peer: place(peer) or 0)
    return ranked + [peer for peer in everyone if peer not in ranked and peer.superlinear]


def find_optimum(problem: Problem) -> float:
    data = Data(problem)
    return data.objective(peers.solve_tightly(data))


def record_with_optimum(problem: Problem) -> Record:
    record = Record(problem)
    if "optimum" not in record.saved:
        record.saved["optimum"] = in_child(find_optimum, problem)
        record.save()
    return record


def calibrate(problem: Problem, deadline: float = math.inf) -> bool:
    """Fills in the problem's record. Returns False if the deadline came first."""
    record = record_with_optimum(problem)
    if record.saved.get(f"complete at {problem.target:g}"):
        return True
    data = Data(problem)
    _ = data.x64  # made once, before any fork
    for peer in entrants(problem, data):
        if str(peer) in record.verdicts or not worth_trying(record, peer):
            continue
        if time.monotonic() > deadline:
            return False
        record.verdicts[str(peer)] = verdict = search(record, peer, data, record.limit())
        record.save()
        tried = (
            f"{p.effort}: {record.gap(p.objective):.0e} in {duration(p.seconds)}" for p in record.points(peer)
        )
        print(f"{problem.name}: {peer}: {verdict} ({'; '.join(tried)})", file=sys.stderr)
    again = record.next_round()
    record.saved[f"complete at {problem.target:g}"] = not again
    record.save()
    return not again or calibrate(problem, deadline)


def summary(chosen: list[Problem]) -> Iterator[list[str]]:
    for problem in chosen:
        record = Record(problem)
        best = [f"{name}, effort {hit.effort}: {duration(hit.seconds)}" for name, hit in record.ranking()]
        yield [problem.name, f"{record.saved['optimum']:.10g}", *[*best, "none", "none"][:2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="problems or groups (default: all)")
    parser.add_argument(
        "--seconds", type=float, default=math.inf, help="then start no more peers, and exit 75"
    )
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds
    chosen = problems.select(arguments.names)
    if not all(calibrate(problem, deadline) for problem in chosen):
        sys.exit(75)
    table("Calibration", ["problem", "F*", "fastest peer", "next"], summary(chosen))


if __name__ == "__main__":
    main()
