/* lease.h - leader election among the replicas of a program, through a Lease.
 *
 * Clocks are never compared. Another replica's Lease has expired once we have seen it unchanged for
 * its duration, and we stop leading well before another replica could conclude that of ours.
 *
 * The kube-scheduler beside each replica has an election of its own. With --follow-lease, only the
 * replica whose kube-scheduler has won that one stands in ours, so the two leaders are in one pod.
 */
#pragma once
#include "kube/api/client.h"
#include "kube/common/program.h"

struct kube_lease;

/* Called, from the event loop, when a term begins or ends. */
typedef void kube_lease_fn(bool leading, void *context);

/* The namespace, the Lease's name and our identity come from the program's options. */
struct kube_lease *kube_lease_new(struct kube_program *program, struct kube_api *api,
                                  kube_lease_fn *on_change, void *context);

/* Releases the Lease if we hold it, so that a successor need not wait. Call outside the loop. */
void kube_lease_free(struct kube_lease *lease);

/* True only while no other replica can be leader, even if this process was suspended. */
bool kube_lease_held(const struct kube_lease *lease);
