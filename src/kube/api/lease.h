/* lease.h - elects one leader among the copies of a program, through a Lease.
 *
 * No two clocks are compared: a rival's Lease has lapsed once we have seen it stay unchanged for
 * its duration, and we stop leading well before a rival could think so of ours. */
#pragma once
#include "kube/api/client.h"
#include "kube/common/program.h"

struct kube_lease;

/* Called, from the event loop, when a term begins or ends. */
typedef void kube_lease_fn(bool leading, void *context);

/* The namespace, the Lease's name and our own are the program's options. */
struct kube_lease *kube_lease_new(struct kube_program *program, struct kube_api *api,
                                  kube_lease_fn *on_change, void *context);

/* Hands the Lease back if we hold it, so that a successor need not wait. Not from inside the loop.
 */
void kube_lease_free(struct kube_lease *lease);

/* True only while no rival can lead, however long this process was stopped. */
bool kube_lease_held(const struct kube_lease *lease);
