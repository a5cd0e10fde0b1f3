/* quota_check.h - admits pods under their namespace's quotas, exactly, in any number of replicas.
 *
 * A pod is stored some time after it is admitted, and may never be. So each admission is first
 * recorded in a ConfigMap, by a write that fails if another replica has written since we read:
 *
 *     pending: {"UID": {"namespace", "until_ms", "usage"}}
 *
 * A pod that fits beside the stored pods, but not beside these too, waits for them to be stored or
 * to lapse. The pods of one namespace that are waiting are decided together. */
#pragma once
#include "kube/api/client.h"
#include "kube/common/program.h"
#include "kube/webhook/card_sizes.h"

struct kube_quota_checker;

/* Valid until its done function is called, or it is cancelled. */
struct kube_quota_check;

/* `denial` is NULL if the pod is admitted. */
typedef void kube_quota_done_fn(const struct error *denial, void *context);

struct kube_quota_checker *kube_quota_checker_new(const struct kube_program *program,
                                                  struct kube_api *api,
                                                  const struct kube_card_sizes *sizes);

/* Every check must have ended. */
void kube_quota_checker_free(struct kube_quota_checker *checker);

/* Borrows `review`, which is of a pod that asks for shares. A dry run records nothing. */
struct kube_quota_check *kube_quota_check_start(struct kube_quota_checker *checker,
                                                const json_t *review, kube_quota_done_fn *on_done,
                                                void *context);

/* Makes no callback. Accepts NULL. */
void kube_quota_check_cancel(struct kube_quota_check *check);
