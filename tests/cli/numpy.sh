#!/usr/bin/env bash
# The NumPy code in docs/models.md gives the predictions that the command writes.
source "$SOURCE/tests/support/cli.sh"

python=${PYTHON:-python3}
"$python" -c 'import h5py, numpy' 2>/dev/null || skip "$python lacks h5py or NumPy"

awk '/^```/ { inside = /python/; next } inside' "$SOURCE/docs/models.md" >manual.py
names=()
for problem in logistic softmax squared poisson squared-hinge "softmax --hidden 5,4"; do
  read -ra words <<<"$problem"
  name=case${#names[@]}
  names+=("$name")
  expect 0 lockstep generate --loss "${words[0]}" --rows 200 --columns 7 -o "$name-data.h5"
  expect 0 lockstep train "$name-data.h5" --loss "${words[@]}" -o "$name-model.h5"
  expect 0 lockstep predict "$name-model.h5" "$name-data.h5" -o "$name-out.h5"
done
awk 'BEGIN { print "key,x,y"; for (i = 0; i < 99; i++) print "r" i * i "," i "," (i < 50 ? "low" : "higher") }' >named.csv
expect 0 lockstep train named.csv --id key -o named.h5
expect 0 on_ranks 3 predict named.h5 named.csv -o named-out.h5

"$python" - "${names[@]}" <<'PYTHON'
import sys

import h5py
import numpy as np
from manual import predict

for name in sys.argv[1:]:
    with h5py.File(f"{name}-data.h5") as data, h5py.File(f"{name}-out.h5") as out:
        ours = predict(f"{name}-model.h5", data["X"][:])
        (key,) = set(out) - {"classes", "label"}
        np.testing.assert_allclose(out[key][:], ours, rtol=1e-11, atol=1e-13)
        if key == "probability":
            np.testing.assert_array_equal(out["label"][:], out["classes"][:][ours.argmax(axis=1)])

with h5py.File("named-out.h5") as out:
    assert list(out["id"].asstr()) == [f"r{row * row}" for row in range(99)]
    assert list(out["label"].asstr()) == ["low"] * 50 + ["higher"] * 49
PYTHON

# A converted table's blocks stand for its own /X only: not for another file's, nor for one that has been rewritten.
printf 'x,town,y\n1,Lima,1\n2,Oslo,2\n4,Lima,4\n' >own.csv
printf 'x,town,y\n7,Lima,1\n5,Oslo,2\n3,Oslo,4\n' >other.csv
for name in own other; do expect 0 lockstep convert "$name.csv" -o "$name.h5"; done
cp own.h5 linked.h5
cp own.h5 rewritten.h5
"$python" - <<'PYTHON'
import h5py

with h5py.File("linked.h5", "a") as file:
    del file["X"]
    file["X"] = h5py.ExternalLink("other.h5", "X")
with h5py.File("rewritten.h5", "a") as file, h5py.File("other.h5") as other:
    assert "blocks" in file
    del file["X"]
    file["X"] = other["X"][:]
    file["X"].attrs.update(other["X"].attrs)
PYTHON
expect 0 lockstep train other.h5 --loss squared -o towns.h5
truth=$(lockstep predict towns.h5 other.h5 --json)
for name in linked rewritten; do
  equal "$(lockstep predict towns.h5 "$name.h5" --json)" "$truth"
done

# The manual's commands on arrays, with files that NumPy wrote.
"$python" - <<'PYTHON'
import gzip

import numpy as np

X = np.random.default_rng(1).normal(size=(60, 9))
y = X[:, 0] > X[:, 1]
for name, array in dict(X=X, X1=X[:40], X2=X[40:], y=y, y1=y[:40], y2=y[40:], w=1 + y, table=X).items():
    np.save(name, array)
for name, array in {"images-idx3": X.reshape(60, 3, 3) > 0, "labels-idx1": y}.items():
    with gzip.open(f"train-{name}-ubyte.gz", "wb") as file:
        file.write(np.array([0x800 + array.ndim, *array.shape], ">i4").tobytes() + array.tobytes())
PYTHON
sed -n '/^## .npy/,/^## New/{/^lockstep /p}' "$SOURCE/docs/text-files.md" | sed 's/ *#.*//' >commands
contains commands X.npy
while read -ra words; do expect 0 "${words[@]}" --force; done <commands
