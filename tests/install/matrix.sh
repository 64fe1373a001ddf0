#!/usr/bin/env bash
# usage: tests/install/matrix.sh [bare|clang|conda|aarch64]...
# Builds and tests the last commit, each case in a new minimal Debian of its own. Needs root, debootstrap and, for
# conda, micromamba. The system of a case that fails stays in build-matrix/, where the next try goes on with it.
set -euo pipefail
# shellcheck source=jobs/setup.sh
source "$(dirname "$0")/../../jobs/setup.sh"

# Debian testing has GCC 16, and stable has Clang 22.
declare -A suites=([bare]=testing [clang]=stable [conda]=stable [aarch64]=stable)

make_pristine() {
  debootstrap --variant=minbase "${suites[$name]}" "$pristine" >/dev/null
  cp /etc/hosts "$pristine/etc"
  # It trusts the certificates that the host does, also once ca-certificates is installed.
  install -D -m 644 {,"$pristine"}/etc/ssl/certs/ca-certificates.crt
  install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$pristine/usr/local/share/ca-certificates/host.crt"
  echo force-unsafe-io >"$pristine/etc/dpkg/dpkg.cfg.d/no-sync"
  install -d -o nobody "$pristine"/srv/{shared,lockstep{/build-home,}}
}

# inside USER COMMANDS: runs them in the system's checkout. The mounts are private, and end with the commands.
inside() {
  # shellcheck disable=SC2016
  unshare --mount bash -ec '
    for folder in proc dev sys; do mount --rbind /$folder "$0/$folder"; done
    if [[ -d $1 ]]; then mount --bind -o ro "$1" "$0/srv/shared"; fi
    exec chroot "${@:2}"' "$system" "$root/../shared" --userspec="$1" "$system" \
    env -i -C /srv/lockstep PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/srv/lockstep/build-home \
    CMAKE_BUILD_PARALLEL_LEVEL="$cores" bash -ec "$2"
}

install_packages() {
  inside root "apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $* >/dev/null"
}

case_bare() { inside root 'jobs/quickstart.sh; tests/run.sh'; }

case_clang() {
  install_packages libmpich-dev mpich libhdf5-mpich-dev
  inside root 'tests/run.sh; grep clang build/CMakeCache.txt; ldd build/lockstep | grep libhdf5_mpich'
}

case_conda() {
  install -D "$(command -v micromamba)" "$system/usr/local/bin/micromamba"
  inside nobody:nogroup 'jobs/quickstart.sh; tests/run.sh'
}

case_aarch64() {
  inside root 'dpkg --add-architecture arm64'
  install_packages make clang-22 gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user libmpich-dev \
    libsleef-dev:arm64 libcmocka-dev:arm64
  inside root 'source jobs/setup.sh; provide_cmake_from_pip
    cmake -S tests/install/kernels -B build; cmake --build build >/dev/null; qemu-aarch64 build/kernels'
}

cases=(bare clang conda aarch64)
(($# == 0)) || cases=("$@")
for name in "${cases[@]}"; do
  declare -F "case_$name" >/dev/null || { echo "There is no case '$name'." >&2 && exit 2; }
  system=$root/build-matrix/$name
  pristine=$root/build-matrix/${suites[$name]}
  say "Case $name, at $(git -C "$root" log -1 --format=%h)"
  [[ -d $pristine/srv/lockstep ]] || make_pristine
  [[ -d $system ]] || cp -a "$pristine" "$system"
  GIT_INDEX_FILE=$system/index git -C "$root" --work-tree="$system/srv/lockstep" read-tree -u --reset HEAD
  "case_$name"
  rm -rf --one-file-system "$system"
  say "Case $name passed"
done
