#!/usr/bin/env bash
# Fuzzes the readers with libFuzzer, under ASan and UBSan: run.sh [SECONDS] [cells|table|libsvm|npy|idx]...
# Needs clang-22, or a later one as CC. Each format has a corpus of its own, kept in build-fuzz/ with any input that fails.
set -euo pipefail
# shellcheck source=jobs/setup.sh
source "$(dirname "$0")/../../jobs/setup.sh"
seconds=${1:-60}
formats=("${@:2}")
((${#formats[@]})) || formats=(cells table libsvm npy idx)

export CC=${CC:-clang-22}
provide build
cmake -S "$root" -B "$root/build-fuzz" -DCMAKE_BUILD_TYPE=RelWithDebInfo -DLOCKSTEP_FUZZ=ON >/dev/null
cmake --build "$root/build-fuzz" --parallel 2 --target fuzz_cells fuzz_readers >/dev/null
cd "$root/build-fuzz"

seed() {
  mkdir -p "$1"
  printf '%b\0\0\0' "$3" >"$1/$2"
}
seed cells rows '-1.25,0.12345678901234567e-05,a\n"7",,"a b"\n1234567890123456,-.5D+02,'
seed cells spaces '1 2.5 a\n3\t4\ta\n5  6 a\n'
seed table long "a,b,y\n$(printf '%s.25,w,1\\n' {1..150})"
seed table header 'a,b,y\n1.5,"p ""q""",0\n-2e3,r,1\n,r,1\n'
seed table title 'Title\r\n\r\nid;when;y\r\n1,5;2024-01-02;caf\xc3\xa9\r\n2;3 Jan;NA\r\n'
seed table spaces '# a b y\n1 2 3\n4 5 6\n'
seed libsvm rows '# c\n+1 qid:3 3:2.5 1:1e-3 # d\n-1\n2 0:1\n'
seed npy numbers "\x93NUMPY\x01\0\x3b\0{'descr': '<i2', 'fortran_order': True, 'shape': (2, 2), }\nabcdefgh"
seed npy reals "\x93NUMPY\x01\0\x3b\0{'descr': '>f4', 'fortran_order': False, 'shape': (1,2), }\nabcdefgh"
seed npy fortran "\x93NUMPY\x02\0\x3e\0\0\0{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2, 2), }\nabcdefgh"
seed idx images '\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x02abcd'

# Recording where each block was allocated would take much of the time. Run a failing input again to see it.
export ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=16
for format in "${formats[@]}"; do
  target=readers
  [[ $format != cells ]] || target=cells
  FUZZ_FORMAT=$format "tests/fuzz/fuzz_$target" "$format" -dict="$root/tests/fuzz/words.dict" \
    -max_total_time="$seconds" -max_len=2048 -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1
done
