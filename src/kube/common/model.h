/* model.h - whether a card is one of some models, by the rule that --model follows. */
#pragma once
#include "base/strings.h"

/* False for no models. */
bool kube_model_among(const char *name, const struct strings *models);
