"""What a checkpoint costs, on 2 ranks, for the methods and workloads with the most state.

The log's monitor_seconds holds all time that the solver does not get: the data's fingerprint, the test for
divergence, and gathering, writing and flushing the state. It is shared among the checkpoints of a short run.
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
    saving = ["--checkpoint", state, "--checkpoint-every", period]
    lockstep("train", datasets.path(workload), *options.split(), *outputs, *saving, ranks=CORES)
    count = log.read_text().count('"checkpoint"')
    each = read_log(log)[-1]["monitor_seconds"] / count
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
