/* The update rules of the SGD family, one coordinate at a time, for both processors.
 * A rule acts on w / scale, so a scale of 1 gives the textbook method and 0 freezes the coordinate. */
#ifndef KERNELS_RULES_H
#define KERNELS_RULES_H

#include "base/numbers.h"

#include <math.h>

enum rule { RULE_PLAIN, RULE_MOMENTUM, RULE_REDUCED, RULE_ADAGRAD, RULE_ADAM, RULE_ADAMAX };

struct update {
  enum rule rule;
  int64_t count;
  double *parameters;
  const double *gradient; /* the batch's sum, without the penalty */
  const double *penalty;  /* coordinate j pays l2 (penalty_j w_j)^2 / 2 + l1 |penalty_j w_j| */
  const double *scale;
  double *first, *second; /* the rule's memory */
  double *total;          /* the sum of the iterates, or null */

  double length;
  double gradient_factor; /* makes the batch's sum an estimate of the mean over all rows */
  double l2, l1;
  double beta1, beta2, epsilon, weight_decay;
  double first_correction, second_correction; /* Adam: 1 / (1 - beta1^k) and 1 / sqrt(1 - beta2^k) */
  double lookahead;                           /* momentum: 1 for Nesterov's, else 0 */
  double absorb;   /* variance reduction: the share of the batch's sum that enters the stored mean */
  double rounding; /* adaptive rules: a mean over the batch that is below this counts as 0 */
};

/* What an update of a linear model stays within. */
struct frame {
  const double *centre; /* [columns]: the steps are about these, as in solve/centring.h; null for none */
  int64_t outputs;
  double radius; /* of the ball on which each iterate is projected; 0 for none */
};

/* From w = 0 a batch's terms can cancel exactly. What rounding leaves of them depends on the order of the
 * sum, and so on the ranks, and a first adaptive step would divide it by nothing but epsilon. */
constexpr double FIRST_ROUNDING = 1e-12;

/* The coordinate moves by -rate * direction. */
struct move {
  double rate, direction;
};

PORTABLE double larger(double a, double b) { return a > b ? a : b; }

/* The proximal map of threshold * |w|. NaN stays NaN, so that divergence shows. */
PORTABLE double shrink(double w, double threshold) {
  double raised = larger(w, -threshold);
  return w - (raised < threshold ? raised : threshold);
}

PORTABLE struct move make_move(double rate, double direction) {
  struct move move = {rate, direction};
  return move;
}

PORTABLE struct move momentum_move(const struct update *u, double gradient, double *velocity) {
  *velocity = u->beta1 * *velocity + gradient;
  return make_move(u->length, *velocity + u->lookahead * (gradient + (u->beta1 - 1) * *velocity));
}

/* Adagrad: each coordinate's step shrinks with the root of its summed squared gradients. */
PORTABLE double adagrad_rate(double length, double squares, double epsilon) {
  return length / (sqrt(squares) + epsilon);
}

PORTABLE struct move adagrad_move(const struct update *u, double gradient, double *squares) {
  *squares += gradient * gradient;
  return make_move(adagrad_rate(u->length, *squares, u->epsilon), gradient);
}

PORTABLE struct move adam_move(const struct update *u, double gradient, double *mean, double *square) {
  *mean = u->beta1 * *mean + (1 - u->beta1) * gradient;
  *square = u->beta2 * *square + (1 - u->beta2) * gradient * gradient;
  return make_move(u->length / (sqrt(*square) * u->second_correction + u->epsilon),
                   *mean * u->first_correction);
}

PORTABLE struct move adamax_move(const struct update *u, double gradient, double *mean, double *peak) {
  *mean = u->beta1 * *mean + (1 - u->beta1) * gradient;
  *peak = larger(u->beta2 * *peak, fabs(gradient) + u->epsilon);
  return make_move(u->length / *peak, *mean * u->first_correction);
}

/* A bare step has no l1, decay or rounding to attend to, which are a third of an Adam step's time. */
PORTABLE bool is_bare(const struct update *u) {
  return u->l1 == 0 && u->weight_decay == 0 && u->rounding == 0;
}

PORTABLE double batch_mean(const struct update *u, bool adaptive, double sum, double scale) {
  double mean = u->gradient_factor * sum;
  return adaptive && fabs(scale * mean) < u->rounding ? 0 : mean;
}

/* The next value of coordinate j, now w, whose sum over the batch is `sum`. */
PORTABLE double updated_as(const struct update *u, enum rule rule, bool bare, int64_t j, double w, double sum,
                           double penalty, double scale) {
  double gradient = batch_mean(u, !bare && rule >= RULE_ADAGRAD, sum, scale) + u->l2 * penalty * penalty * w;
  if (rule == RULE_REDUCED) { /* SVRG, SAG and SAGA: the batch corrects a stored mean gradient */
    gradient += u->first[j];
    u->first[j] += u->absorb * sum;
  }
  gradient *= scale;
  struct move move = make_move(u->length, gradient);
  if (rule == RULE_MOMENTUM) move = momentum_move(u, gradient, &u->first[j]);
  if (rule == RULE_ADAGRAD) move = adagrad_move(u, gradient, &u->second[j]);
  if (rule == RULE_ADAM) move = adam_move(u, gradient, &u->first[j], &u->second[j]);
  if (rule == RULE_ADAMAX) move = adamax_move(u, gradient, &u->first[j], &u->second[j]);
  double rate = move.rate * scale;
  if (bare) return w - rate * move.direction;
  if (rule >= RULE_ADAGRAD) w -= (penalty > 0 ? u->weight_decay : 0) * u->length * w;
  return shrink(w - rate * move.direction, rate * scale * penalty * u->l1);
}

PORTABLE double updated(const struct update *u, enum rule rule, int64_t j, double w, double sum,
                        double penalty, double scale) {
  return updated_as(u, rule, false, j, w, sum, penalty, scale);
}

#endif
