"""Time to the optimum with default options, against the fastest peer.

Groups: `workloads` and `untuned` count from when the rows are in memory. `whole` sets the whole command,
launcher included, against a peer's reading and fitting, without Python's start-up or imports.
"""

import argparse
import json
import statistics
from collections.abc import Iterator
from pathlib import Path

import peers
import problems
from calibration import SLACK, Point, Record, calibrate, measure
from harness import duration, in_child, median_seconds, ratio, table
from peers import Peer
from problems import Data, Problem
from training import LAYOUTS, default_command, first_hit, median_run, peer_to_target, train

GOALS = {"workloads": 3, "untuned": 2, "whole": 2}
MEAN_GOALS = {"workloads": 8}
TITLES = {
    "workloads": "Time to F* (1 + 1e-4)",
    "untuned": "Other problems: time to F* (1 + 1e-4), or 1e-6 where tight",
    "whole": "The whole command against load and fit, to F* (1 + 1e-6)",
}


def contenders(record: Record, data: Data) -> list[Peer]:
    """The peers that calibration could not tell from the fastest; fewer where each fit is long."""
    known = {str(peer): peer for peer in peers.candidates(data)}
    ranking = record.ranking()
    if not ranking:
        raise RuntimeError("no peer reached the target")
    best = ranking[0][1].seconds
    return [known[name] for name, hit in ranking[: 4 if best < 0.5 else 2] if hit.seconds <= SLACK * best]


def write_curve(path: Path, record: Record, points: list[tuple[float, float]]) -> None:
    """Writes (seconds, objective) in the form of a training log, with the relative gap added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    events = (
        {
            "event": "progress",
            "seconds": seconds,
            "objective": objective,
            "relative_gap": record.gap(objective),
        }
        for seconds, objective in points
    )
    path.write_text("".join(json.dumps(event) + "\n" for event in events))


def peer_curve(peer: Peer, data: Data, last: Point) -> list[tuple[float, float]]:
    """A peer tells nothing on its way, so each point is a fit of its own."""
    fit = peer.set_up(data)
    efforts = sorted({max(1, round(last.effort * share)) for share in (0.1, 0.2, 0.4, 0.7)} - {last.effort})
    points = [*(measure(fit, effort, data) for effort in efforts), last]
    return [(point.seconds, point.objective) for point in points]


def compare(problem: Problem, repeats: int, curves: Path | None) -> tuple[str, float, list[float], float]:
    """The fastest peer, its time, Lockstep's time in each layout, and Lockstep's passes."""
    data, record = Data(problem), Record(problem)
    whole = problem in problems.WHOLE
    if whole:
        ours = [
            statistics.median(default_command(data, record, layout) for _ in range(repeats))
            for layout in LAYOUTS
        ]
        shown = train(data, LAYOUTS[0])
    else:
        medians = [median_run(data, record, layout, repeats) for layout in LAYOUTS]
        ours = [first_hit(run, record)["seconds"] for run in medians]
        shown = medians[0]
    passes = first_hit(shown, record)["passes"]

    fits = {peer: peer_to_target(peer, data, record, repeats) for peer in contenders(record, data)}
    times = {peer: fit.seconds + (load_seconds(peer, problem) if whole else 0) for peer, fit in fits.items()}
    best = min(times, key=times.__getitem__)
    if curves and not whole:
        points = [(event["seconds"], event["objective"]) for event in shown]
        write_curve(curves / problem.name / "lockstep.jsonl", record, points)
        write_curve(
            curves / problem.name / f"{best.library}.jsonl", record, peer_curve(best, data, fits[best])
        )
    return str(best), times[best], ours, passes


def load_seconds(peer: Peer, problem: Problem) -> float:
    return median_seconds(lambda: peer.set_up(Data(problem)))


def rows(group: str, chosen: list[Problem], repeats: int, curves: Path | None) -> Iterator[list[str]]:
    ratios = []
    for problem in chosen:
        try:
            peer, theirs, ours, passes = in_child(compare, problem, repeats, curves)
        except RuntimeError as failure:
            yield [problem.name, f"failed: {' '.join(str(failure).split())}"]
            continue
        ratios.append([theirs / time for time in ours])
        speed_ups = [ratio(value, GOALS[group]) for value in ratios[-1]]
        yield [problem.name, peer, duration(theirs), *map(duration, ours), f"{passes:.3g}", *speed_ups]
    if len(ratios) < len(chosen):
        raise SystemExit(f"{len(chosen) - len(ratios)} of the {group} problems failed")
    if len(ratios) > 1:
        means = [
            ratio(statistics.geometric_mean(column), MEAN_GOALS.get(group))
            for column in zip(*ratios, strict=True)
        ]
        yield ["geometric mean", *[""] * (len(LAYOUTS) + 3), *means]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="problems or groups (default: all)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--curves", type=Path, help="a folder for each problem's objective against time")
    arguments = parser.parse_args()
    chosen = problems.select(arguments.names)
    for problem in chosen:
        calibrate(problem)
    header = ["problem", "fastest peer", "its time", *map(str, LAYOUTS), "passes"]
    header += [f"speed-up, {layout}" for layout in LAYOUTS]
    for group, members in problems.GROUPS.items():
        if some := [problem for problem in chosen if problem in members]:
            table(TITLES[group], header, rows(group, some, arguments.repeats, arguments.curves))


if __name__ == "__main__":
    main()
