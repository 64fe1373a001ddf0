#include "solve/least_squares.h"

#include <math.h>

/* Gaussian elimination. */
double least_squares(double gram[][MOST_BLENDED + 1], int count, double *factors) {
  double diagonal[MOST_BLENDED];
  for (int k = 0; k < count; k++) diagonal[k] = gram[k][k];
  for (int k = 0; k < count; k++) {
    if (!(gram[k][k] > 1e-10 * diagonal[k])) gram[k][k] = INFINITY;
    for (int i = k + 1; i <= count; i++)
      for (int j = k + 1; j <= i; j++) gram[i][j] -= gram[i][k] * gram[j][k] / gram[k][k];
  }
  for (int k = count - 1; k >= 0; k--) {
    factors[k] = -gram[count][k];
    for (int i = k + 1; i < count; i++) factors[k] -= gram[i][k] * factors[i];
    factors[k] /= gram[k][k];
  }
  return gram[count][count];
}
