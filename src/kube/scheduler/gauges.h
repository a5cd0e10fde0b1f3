/* gauges.h - the scheduler's cache as metrics, under Volcano's names. Pure. */
#pragma once
#include "base/text.h"
#include "kube/scheduler/cache.h"

void kube_gauges_add(struct text *page, const struct kube_cache *cache, int64_t now_ms);
