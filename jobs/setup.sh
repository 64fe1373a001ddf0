# shellcheck shell=bash
# Sourced by quickstart.sh, tests/run.sh and .ci/run. `provide` gets what is missing, and `build` compiles.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
conda_environment=$root/build-conda
pip_environment=$root/build-cmake
cores=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
loaded_modules=()

say() { printf '\n== %s\n' "$*"; }

# The oldest versions that cmake/language.cmake and CMakeLists.txt accept, with OpenMP. Sets CC, unless the user has.
choose_compiler() {
  local candidate candidates=(cc gcc gcc-16 clang clang-22)
  [[ -z ${CC:-} ]] || candidates=("$CC")
  for candidate in "${candidates[@]}"; do
    if $candidate -fopenmp -E - <<<$'#include <omp.h>\n#if __GNUC__ < 16 && __clang_major__ < 22\n#error\n#endif'; then
      export CC=$candidate
      return 0
    fi
  done
  return 1
}

cmake_is_recent() { printf '%s\n' 4.4 "$(cmake --version | sed -n 's/^cmake version //p')" | sort -CV; }

found() {
  local probe
  for probe in ${1//|/ }; do
    case $probe in
      run:*) PATH=$PATH:/usr/sbin command -v "${probe#*:}" ;;
      pc:*) pkg-config --exists "${probe#*:}" ;;
      file:*) test -e "${probe#*:}" ;;
      py:*) python3 -c "import ${probe#*:}" ;;
      call:*) "${probe#*:}" ;;
    esac >/dev/null 2>&1 && return
  done
  return 1
}

# packages probe|module|apt|conda missing|all PURPOSE...: those names from needs.txt, one a line.
packages() {
  local purpose
  local -A name
  while read -r purpose 'name[probe]' 'name[module]' 'name[apt]' 'name[conda]'; do
    if [[ " ${*:3} " == *" $purpose "* && ${name[$1]} != - ]] &&
      { [[ $2 == all ]] || ! found "${name[probe]}"; }; then
      tr , '\n' <<<"${name[$1]}"
    fi
  done <"$root/jobs/needs.txt"
}

lacking() { [[ -n $(packages probe missing "$@") ]]; }

# The scripts of modules and of conda read unset variables, and may end on a false test.
leniently() {
  set +eu
  "$@"
  set -eu
}

# load_module 'NAME|NAME': the first that the site has. Some module commands succeed even when they load nothing.
load_module() {
  local name before=${LOADEDMODULES:-}
  for name in ${1//|/ }; do
    leniently module load "$name" >/dev/null 2>&1
    [[ ${LOADEDMODULES:-} == "$before" ]] || {
      loaded_modules+=("$name")
      return 0
    }
  done
}

# One module often brings others, so each is loaded only if it is still missing.
load_missing_modules() {
  local names
  for names in $(packages module missing "$@"); do
    if grep -qxF "$names" <<<"$(packages module missing "$@")"; then load_module "$names"; fi
  done
}

provide_from_modules() {
  if ! command -v module >/dev/null && [[ -f ${MODULESHOME:-}/init/bash ]]; then
    leniently source "$MODULESHOME/init/bash"
  fi
  command -v module >/dev/null || return 0
  load_missing_modules "$@" extra
  # A hierarchy of modules shows its libraries only once the site's compiler is loaded.
  if lacking "$@"; then
    load_module 'gcc|GCC'
    load_missing_modules "$@" extra
  fi
  ((${#loaded_modules[@]} == 0)) || say "Loaded modules: ${loaded_modules[*]}"
}

unload_modules() {
  while ((${#loaded_modules[@]} > 0)); do
    leniently module unload "${loaded_modules[-1]}" >/dev/null 2>&1
    unset 'loaded_modules[-1]'
  done
}

provide_from_apt() {
  local names apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
  mapfile -t names < <(packages apt missing "$@")
  ((${#names[@]} > 0)) && command -v apt-get >/dev/null || return 0
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null || return 0
    apt=(sudo "${apt[@]}")
  fi
  say "Installing with apt: ${names[*]}"
  "${apt[@]}" update || echo "Could not refresh every package list; trying those at hand."
  "${apt[@]}" satisfy -y --no-install-recommends "${names[@]}" >/dev/null || echo "apt could not install them."
}

# No Debian has a recent enough CMake yet, so it comes from pip.
provide_cmake_from_pip() {
  if ! PATH=$pip_environment/bin:$PATH found call:cmake_is_recent; then
    provide_from_apt pip
    say "Installing CMake with pip into $pip_environment"
    python3 -m venv "$pip_environment" &&
      "$pip_environment/bin/pip" install --quiet 'cmake>=4.4' || return 0
  fi
  mkdir -p "$pip_environment/tools"
  ln -sf ../bin/{cmake,cpack,ctest} "$pip_environment/tools"
  PATH=$pip_environment/tools:$PATH
}

enter_conda_environment() {
  export CONDA_PREFIX=$conda_environment PATH=$conda_environment/bin:$PATH
  export PKG_CONFIG_PATH=$conda_environment/lib/pkgconfig CMAKE_PREFIX_PATH=$conda_environment
  local script
  for script in "$conda_environment"/etc/conda/activate.d/*.sh; do
    if [[ -f $script ]]; then leniently source "$script" >/dev/null; fi
  done
}

# The environment holds everything, as conda's libraries do not mix with the system's.
provide_from_conda() {
  local conda names verb=create
  conda=$(type -P micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" | head -n 1) || true
  [[ -n $conda ]] || return 0
  unload_modules
  mapfile -t names < <(packages conda all "$@")
  [[ ! -d $conda_environment/conda-meta ]] || verb=install
  say "Installing from conda-forge into $conda_environment"
  if "$conda" "$verb" --yes --quiet --prefix "$conda_environment" --override-channels -c conda-forge "${names[@]}"; then
    enter_conda_environment
  fi
}

# provide PURPOSE...: from the system, its modules, apt and pip, or conda-forge, in that order of preference.
provide() {
  if [[ -n ${CC:-} ]] && ! found call:choose_compiler; then
    echo "CC is $CC, but Lockstep needs GCC 16 or Clang 22, or later, with OpenMP. Unset CC to have one found." >&2
    exit 1
  fi
  if [[ -x $conda_environment/bin/cmake ]]; then
    enter_conda_environment
  else
    provide_from_modules "$@"
    provide_from_apt "$@"
    provide_from_apt extra
    [[ $(packages probe missing "$@") != call:cmake_is_recent ]] || provide_cmake_from_pip
  fi
  if lacking "$@"; then provide_from_conda "$@"; fi
  if lacking "$@"; then
    {
      echo "Lockstep needs software that is not here."
      found call:choose_compiler || echo "  GCC 16 or Clang 22, or later, with OpenMP"
      found call:cmake_is_recent || echo "  CMake 4.4 or later"
      packages apt missing "$@" | sed 's/^/  the Debian package /; s/|/ or /'
      echo "Load modules for it, install it, or put micromamba or conda on PATH. Then run this again."
    } >&2
    exit 1
  fi
  choose_compiler >/dev/null 2>&1
}

# build FOLDER [CMAKE OPTIONS]
build() {
  say "Building in $1"
  cmake -S "$root" -B "$1" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF "${@:2}"
  cmake --build "$1" --parallel "$cores"
}
