/* evictor.h - carries out a preemption, through the API server's evictions.
 *
 * All of a plan's evictions are first tried as a dry run, and counted together against the
 * disruption budgets, so that one protected victim does not cost the others their work for nothing.
 */
#pragma once
#include "kube/api/client.h"
#include "kube/scheduler/preempt.h"

struct kube_evictor;

/* Borrows `cache`, and adds each eviction to *count. */
struct kube_evictor *kube_evictor_new(struct event_base *base, struct kube_api *api,
                                      struct kube_cache *cache, int64_t *count);
void kube_evictor_free(struct kube_evictor *evictor);

/* Marks the running victims as leaving, and releases the nominated ones. If an eviction is refused,
 * that victim is protected for a while, and the nomination of the pod `uid` is released. */
void kube_evictor_start(struct kube_evictor *evictor, const struct kube_preemption *plan,
                        const char *uid);
