/* quantity.h - Kubernetes's quantities, in the form that the API server gives them. Pure. */
#pragma once
#include <stdint.h>

/* The API server rewrites 3000 as 3k. UNKNOWN unless `text` is a whole number up to `max`. */
int64_t kube_quantity_parse(const char *text, int64_t max);
