#include "base/blas.h"
#include "io/h5.h"

#include <lockstep/lockstep.h>

void lockstep_prepare() {
  h5_prepare();
  blas_match_processor();
}
