#!/usr/bin/env bash
# usage: BUILD=FOLDER tests/support/scratch.sh bash $PWD/tests/install/check.sh
# Packages a finished build, and uses the packages and a fresh clone as someone outside the checkout would.
source "$SOURCE/tests/support/cli.sh"

echo "The Debian package"
expect 0 cpack --config "$BUILD/CPackConfig.cmake" -B packages
package=(./packages/lockstep_*.deb)
expect 0 apt-get install --simulate "${package[0]}"
dpkg-deb --field "${package[0]}" Depends >depends
contains depends libhdf5
dpkg-deb --extract "${package[0]}" unpacked
prefix=$PWD/unpacked/usr
LOCKSTEP=$prefix/bin/lockstep

expect 0 lockstep generate -o data.h5 --rows 2000 --columns 10
expect 0 on_ranks 2 train data.h5 -o model.h5
contains out converged
expect 0 lockstep predict model.h5 data.h5 -o predictions.csv
expect 0 env -u LOCKSTEP RANKS='1 2' REPEATS=1 "$prefix/share/lockstep/jobs/scaling.sh" strong study data.h5 --batch 100
contains study/scaling.svg 'Strong scaling'
expect 0 groff -man -Tascii -ww -P-cbou "$prefix/share/man/man1/lockstep.1"
contains out --checkpoint-every
equal "$(cat err)" ''
contains "$prefix/share/bash-completion/completions/lockstep" 'complete .* lockstep'

echo "The libraries"
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name lockstep.pc)")
export PKG_CONFIG_PATH
libraries=$(pkg-config --variable=libdir lockstep)
readelf --dynamic "$libraries/liblockstep.so" >dynamic
contains dynamic 'SONAME.*liblockstep\.so\.[0-9]'
grep -oh 'lockstep_[a-z_]*(' "$prefix"/include/lockstep/*.h | tr -d '(' | sort -u >declared
nm --dynamic --defined-only --format=just-symbols "$libraries/liblockstep.so" | sort | diff declared -
nm --extern-only --defined-only --format=just-symbols "$libraries/liblockstep.a" | sort | diff declared -

echo "An outside program"
cp -r "$SOURCE/tests/install/outside" .
expect 0 cmake -S outside -B outside/build -DCMAKE_PREFIX_PATH="$prefix"
expect 0 cmake --build outside/build
read -ra flags < <(pkg-config --cflags --libs lockstep)
cc -std=c11 -Wall -Wextra -Werror outside/fit.c "${flags[@]}" -Wl,-rpath,"$libraries" -o outside/build/fit_pc_shared
read -ra flags < <(pkg-config --cflags lockstep)
c++ -Wall -Wextra -Werror -fsyntax-only -DOMPI_SKIP_MPICXX "${flags[@]}" -x c++ - <<<'#include <lockstep/lockstep.h>'
read -ra flags < <(pkg-config --cflags --libs --static lockstep)
cc outside/fit.c "${flags[@]/#-llockstep/-l:liblockstep.a}" -o outside/build/fit_pc_static
for program in outside/build/fit_{shared,static,pc_shared,pc_static}; do expect 0 mpiexec -n 2 "$program"; done

echo "The source archive"
expect 0 cpack --config "$BUILD/CPackSourceConfig.cmake" -B packages
tar --list --file packages/lockstep-*.tar.gz | cut -d / -f 2- | sort >archived
equal "$(git -C "$SOURCE" ls-files | sort | comm -23 - archived)" ''
lacks archived '^(build|\.git/)'

echo "A clone, its quickstart and its installation"
git clone --quiet "file://$SOURCE" clone
expect 0 clone/jobs/quickstart.sh
accuracy=$(sed -nE 's/^ *accuracy[: ]+([0-9.]+).*/\1/p' out)
echo "Test accuracy: $accuracy"
if grep -q 'Converting Fashion-MNIST' out; then holds "$accuracy > 0.83"; else holds "$accuracy > 0.3"; fi
expect 0 cmake --install clone/build --prefix installed
rm -rf clone
LOCKSTEP=$PWD/installed/bin/lockstep
expect 0 on_ranks 2 train data.h5 -o again.h5
contains out converged
