"""What a checkpoint costs, on 2 ranks, for the methods and workloads with the most state.

The log's monitor_seconds holds all time that the solver does not get: the test for divergence, and gathering,
writing and flushing the state. A run that writes only its last checkpoint gives what is paid once a launch:
the data's fingerprint and the closing evaluation.
"""

import argparse
from pathlib import Path

import datasets
from harness import CORES, duration, lockstep, read_log, scratch, table

# A workload, its options, and the steps between checkpoints.
CASES = {
    "wide-auto": ("wide", "", 1),
    "tall-saga": ("tall", "--method saga --batch 2048 --max-steps 400", 100),
    "clicks-adam": ("clicks", "--method adam --batch 4096 --step 0.01 --max-steps 40", 10),
    "clicks-auto": ("clicks", "--max-steps 4", 1),
    "clicks-lbfgs": ("clicks", "--method lbfgs --max-steps 12", 4),
}


def measure(name: str, folder: Path) -> list[str]:
    workload, options, period = CASES[name]
    log, state = folder / "log.jsonl", folder / f"{name}.h5"
    outputs = ["-o", folder / "model.h5", "--force", "--log", log, "--eval-every", 0]

    def monitored(every: int) -> tuple[float, int]:
        state.unlink(missing_ok=True)
        saving = ["--checkpoint", state, "--checkpoint-every", every]
        lockstep("train", datasets.path(workload), *options.split(), *outputs, *saving, ranks=CORES)
        return read_log(log)[-1]["monitor_seconds"], log.read_text().count('"checkpoint"')

    (once, fewest), (often, count) = monitored(10**9), monitored(period)
    each = (often - once) / (count - fewest)
    return [name, f"{state.stat().st_size / 1e6:.1f} MB", str(count), duration(each), f"{each / 60:.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    names = parser.parse_args().cases
    with scratch() as folder:
        header = ["case", "last file", "checkpoints", "each", "once a minute (goal: under 1%)"]
        table("Checkpoints", header, (measure(name, folder) for name in names))


if __name__ == "__main__":
    main()
