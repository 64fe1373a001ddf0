#include "base/names.h"

#include <string.h>

const char *const loss_names[] = {"auto",  "logistic", "softmax",       "squared",
                                  "huber", "poisson",  "squared-hinge", nullptr};
const char *const method_names[] = {"auto", "gd",  "sgd",  "adagrad", "adam", "adamax",
                                    "svrg", "sag", "saga", "lbfgs",   nullptr};
const char *const schedule_names[] = {"auto", "constant", "inverse", "inverse-sqrt", "cosine", nullptr};
const char *const sampling_names[] = {"shuffle", "random", "cyclic", nullptr};
const char *const norm_names[] = {"2", "1", "inf", nullptr};
const char *const precision_names[] = {"auto", "f32", "f64", nullptr};
const char *const device_names[] = {"cpu", "cuda", nullptr};
const char *const missing_names[] = {"error", "drop", "mean", "zero", nullptr};
const char *const header_names[] = {"auto", "yes", "no", nullptr};
const char *const separator_names[] = {"auto", "tab", "semicolon", "bar", "comma", "space", nullptr};
const char *const decimal_names[] = {"auto", "point", "comma", nullptr};
const char *const index_base_names[] = {"auto", "0", "1", nullptr};
const char *const class_weight_names[] = {"none", "balanced", nullptr};
const char *const stop_names[] = {"running", "converged", "epochs", "max-steps", "patience", "time-limit",
                                  "signal",  "stalled",   "passes", "unbounded", nullptr};
const char *const evidence_names[] = {"none", "duality-gap", "newton-decrement", nullptr};

int name_index(const char *const *names, const char *text) {
  for (int index = 0; names[index]; index++)
    if (strcmp(names[index], text) == 0) return index;
  return -1;
}

const char *name_at(const char *const *names, int index) {
  for (int at = 0; names[at]; at++)
    if (at == index) return names[at];
  return nullptr;
}

const char *lockstep_version() { return LOCKSTEP_VERSION; }
const char *lockstep_loss_name(lockstep_loss loss) { return name_at(loss_names, (int)loss); }
const char *lockstep_method_name(lockstep_method method) { return name_at(method_names, (int)method); }
const char *lockstep_device_name(lockstep_device device) { return name_at(device_names, (int)device); }
const char *lockstep_stop_name(lockstep_stop stop) { return name_at(stop_names, (int)stop); }

const char *lockstep_precision_name(lockstep_precision precision) {
  return name_at(precision_names, (int)precision);
}

const char *lockstep_evidence_name(lockstep_evidence evidence) {
  return name_at(evidence_names, (int)evidence);
}
