/* model.h - matches a card's name against a list of models, as --model does. */
#pragma once
#include "base/strings.h"

/* False if `models` is empty. */
bool kube_model_among(const char *name, const struct strings *models);
