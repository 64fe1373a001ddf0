#ifndef SOLVE_LEAST_SQUARES_H
#define SOLVE_LEAST_SQUARES_H

constexpr int MOST_BLENDED = 24;

/* Sets the factors of `count` vectors whose blend, added to one more, leaves that shortest, and returns the
 * squared length. `gram` is the lower triangle of their products, with that one last, and is overwritten.
 * A vector that the earlier ones nearly span is left out. */
double least_squares(double gram[][MOST_BLENDED + 1], int count, double *factors);

#endif
