/* The losses, for both processors. The includer defines `real`, `lanes` (some reals side by side: a vector
 * on the CPU, one real on the GPU), and splat, choose, lanes_exp, lanes_log and lanes_sqrt over them. */
#ifndef KERNELS_LOSSES_H
#define KERNELS_LOSSES_H

#include "kernels/request.h"

/* Of one margin, before the row's weight. */
struct loss_terms {
  lanes value, derivative, curvature;
  lanes correct; /* 1 or 0 */
};

PORTABLE lanes lanes_max(lanes a, lanes b) { return choose(a > b, a, b); }
PORTABLE lanes lanes_abs(lanes a) { return lanes_max(a, -a); }
PORTABLE lanes one_if_equal(lanes a, lanes b) { return choose(a == b, splat(1), splat(0)); }

/* e^x for x <= 0, held above the subnormal numbers, which are slow. NaN stays NaN. */
PORTABLE lanes decay_of(lanes x) { return lanes_exp(lanes_max(splat(sizeof(real) == 4 ? -50 : -500), x)); }

/* log(1 + x): the second term restores what rounding 1 + x lost. */
PORTABLE lanes log_one_plus(lanes x) {
  lanes sum = 1 + x;
  return lanes_log(sum) + (x - (sum - 1)) / sum;
}

PORTABLE struct loss_terms logistic_loss(lanes margin, lanes label, bool want_value) {
  struct loss_terms terms;
  lanes sign = 2 * label - 1;
  lanes agreement = sign * margin;
  lanes odds = decay_of(-lanes_abs(margin)); /* of the less likely class */
  lanes likely = 1 / (1 + odds);
  terms.value = want_value ? lanes_max(splat(0), -agreement) + log_one_plus(odds) : splat(0);
  terms.derivative = -sign * choose(agreement > 0, odds * likely, likely);
  terms.curvature = odds * likely * likely;
  terms.correct = choose(margin > 0, label, 1 - label);
  return terms;
}

PORTABLE struct loss_terms squared_hinge_loss(lanes margin, lanes label, const struct loss *loss) {
  struct loss_terms terms;
  lanes sign = 2 * label - 1;
  lanes shortfall = lanes_max(splat(0), 1 - sign * margin);
  terms.value = shortfall * shortfall;
  terms.derivative = -2 * sign * shortfall;
  terms.curvature = choose(shortfall > 0, splat(2), splat(0));
  if (loss->softening > 0) {
    lanes slack = 1 - sign * margin - shortfall;
    terms.curvature = 2 / (1 + slack * slack * (real)fmin(1 / loss->softening, 1e30));
  }
  terms.correct = choose(margin > 0, label, 1 - label);
  return terms;
}

PORTABLE struct loss_terms squared_loss(lanes margin, lanes label) {
  struct loss_terms terms;
  terms.derivative = margin - label;
  terms.value = terms.derivative * terms.derivative / 2;
  terms.curvature = splat(1);
  terms.correct = splat(0);
  return terms;
}

PORTABLE struct loss_terms huber_loss(lanes margin, lanes label, const struct loss *loss) {
  struct loss_terms terms;
  lanes delta = splat((real)loss->delta);
  lanes residual = margin - label;
  lanes size = lanes_abs(residual);
  terms.derivative = choose(size > delta, choose(residual > 0, delta, -delta), residual);
  terms.value = terms.derivative * (residual - terms.derivative / 2);
  terms.curvature = choose(size > delta, (real)loss->softening * delta / size, splat(1));
  terms.correct = splat(0);
  return terms;
}

PORTABLE struct loss_terms poisson_loss(lanes margin, lanes label, bool want_value) {
  struct loss_terms terms;
  terms.curvature = lanes_exp(margin);
  terms.derivative = terms.curvature - label;
  terms.value = want_value
                    ? terms.derivative - label * (margin - lanes_log(choose(label > 0, label, splat(1))))
                    : splat(0);
  terms.correct = splat(0);
  return terms;
}

/* Any loss of a single margin. Without want_value, the value may be 0. */
PORTABLE struct loss_terms scalar_loss(const struct loss *loss, lanes margin, lanes label, bool want_value) {
  switch (loss->kind) {
  case LOCKSTEP_LOGISTIC: return logistic_loss(margin, label, want_value);
  case LOCKSTEP_SQUARED_HINGE: return squared_hinge_loss(margin, label, loss);
  case LOCKSTEP_HUBER: return huber_loss(margin, label, loss);
  case LOCKSTEP_POISSON: return poisson_loss(margin, label, want_value);
  default: return squared_loss(margin, label);
  }
}

/* Turns the margins, entries[k * stride] for class k, into probabilities. Sets only value and correct. */
PORTABLE struct loss_terms softmax_loss(lanes *entries, int64_t stride, int32_t classes, lanes label,
                                        bool want_value) {
  lanes top = entries[0];
  lanes winner = splat(0);
  lanes labelled = top;
  for (int32_t k = 1; k < classes; k++) {
    lanes margin = entries[k * stride];
    winner = choose(margin > top, splat((real)k), winner);
    top = lanes_max(margin, top);
    labelled = choose(label == (real)k, margin, labelled);
  }
  lanes others = splat(0); /* apart from the winner's 1, so that a tiny loss keeps its digits */
  for (int32_t k = 0; k < classes; k++) {
    entries[k * stride] = decay_of(entries[k * stride] - top);
    others += choose(winner == (real)k, splat(0), entries[k * stride]);
  }
  lanes share = 1 / (1 + others);
  for (int32_t k = 0; k < classes; k++) entries[k * stride] *= share;
  struct loss_terms terms;
  terms.value = want_value ? top - labelled + log_one_plus(others) : splat(0);
  terms.correct = one_if_equal(winner, label);
  terms.derivative = terms.curvature = splat(0);
  return terms;
}

/* Sets only the derivative and curvature, for class k of the given probability. */
PORTABLE struct loss_terms softmax_class(lanes probability, int32_t k, lanes label) {
  struct loss_terms terms;
  terms.derivative = probability - one_if_equal(label, splat((real)k));
  terms.curvature = probability * (1 - probability);
  terms.value = terms.correct = splat(0);
  return terms;
}

#endif
