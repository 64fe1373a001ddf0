"""Checks that sgd, momentum, adagrad, adam and adamax follow torch.optim, in float64 with cyclic sampling.

Runs under the Python that has PyTorch. It fails if a parameter differs by more than 1e-10.
"""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import torch
from torch import optim
from torch.nn import functional

from harness import lockstep, scratch, table

ROWS, COLUMNS, BATCH, EPOCHS, STEP, L2 = 203, 150, 8, 5, 0.01, 0.01
STEPS_IN_EPOCH = math.ceil(ROWS / BATCH)
TOLERANCE = 1e-10

# Our options, the optimiser, and its arguments. PyTorch's defaults apply to everything else.
METHODS: list[tuple[str, Callable[..., Any], dict[str, Any]]] = [
    ("sgd", optim.SGD, {}),
    ("sgd --schedule cosine", optim.SGD, {}),
    ("sgd --momentum 0.9", optim.SGD, {"momentum": 0.9}),
    ("sgd --momentum 0.9 --nesterov", optim.SGD, {"momentum": 0.9, "nesterov": True}),
    ("adagrad", optim.Adagrad, {}),
    ("adam", optim.Adam, {}),
    ("adam --weight-decay 0.1", optim.AdamW, {"weight_decay": 0.1}),
    ("adamax", optim.Adamax, {}),
]
LOSSES: dict[str, Callable[[Any, Any], Any]] = {
    "logistic": lambda z, y: functional.binary_cross_entropy_with_logits(z[:, 0], y),
    "squared": lambda z, y: functional.mse_loss(z[:, 0], y) / 2,
    "softmax": lambda z, y: functional.cross_entropy(z, y.long()),
}


def read_rows(path: Path) -> tuple[Any, Any]:
    with h5py.File(path) as file:
        y = torch.tensor(file["y"][()], dtype=torch.float64)
        if isinstance(file["X"], h5py.Dataset):
            return torch.tensor(file["X"][()]), y
        x = torch.zeros(ROWS, COLUMNS, dtype=torch.float64)
        rows = torch.repeat_interleave(torch.tensor(file["X/indptr"][()]).diff())
        x[rows, torch.tensor(file["X/indices"][()]).long()] = torch.tensor(file["X/data"][()])
        return x, y


def distance(data: Path, loss: str, words: str, kind: Callable[..., Any], settings: dict[str, Any]) -> float:
    """The greatest difference between the two sides' parameters."""
    model = data.with_name("model.h5")
    options = f"--batch {BATCH} --epochs {EPOCHS} --step {STEP} --l2 {L2} --sampling cyclic --method {words}"
    lockstep("train", data, "-o", model, "--force", *options.split())
    with h5py.File(model) as file:
        ours = [torch.tensor(file[name][()]) for name in ("coef", "intercept")]

    x, y = read_rows(data)
    w, b = (torch.zeros_like(part, requires_grad=True) for part in ours)
    optimiser = kind([{"params": [w]}, {"params": [b], "weight_decay": 0}], lr=STEP, **settings)
    steps = EPOCHS * STEPS_IN_EPOCH
    cosine = optim.lr_scheduler.CosineAnnealingLR(optimiser, steps) if "cosine" in words else None
    for step in range(steps):
        rows = slice(step % STEPS_IN_EPOCH, None, STEPS_IN_EPOCH)
        optimiser.zero_grad()
        (LOSSES[loss](x[rows] @ w.T + b, y[rows]) + L2 / 2 * w.square().sum()).backward()
        optimiser.step()
        if cosine:
            cosine.step()
    return max(float((mine - theirs.detach()).abs().max()) for mine, theirs in zip(ours, (w, b), strict=True))


def main() -> int:
    torch.set_num_threads(1)
    forms = {"dense": [], "sparse": ["--nonzeros", "4"]}
    with scratch() as folder:
        files = {(loss, form): folder / f"{loss}-{form}.h5" for loss in LOSSES for form in forms}
        for (loss, form), path in files.items():
            # With a power of two for classes, a balanced batch cancels exactly. Otherwise Adagrad would
            # stretch each side's own rounding by 1 / epsilon.
            classes = ["--classes", "4"] if loss == "softmax" else []
            shape = ["--rows", str(ROWS), "--columns", str(COLUMNS), *forms[form], *classes]
            lockstep("generate", "-o", path, "--loss", loss, "--precision", "f64", *shape)
        found = {
            method[0]: [distance(path, loss, *method) for (loss, _), path in files.items()]
            for method in METHODS
        }
    header = ["Method", *(f"{loss}, {form}" for loss, form in files)]
    rows = ([f"`{words}`", *(f"{value:.0e}" for value in values)] for words, values in found.items())
    table("Greatest difference from torch.optim", header, rows)
    return int(not all(value <= TOLERANCE for values in found.values() for value in values))


if __name__ == "__main__":
    sys.exit(main())
