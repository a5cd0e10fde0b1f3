/* publisher.h - keeps this node's ResourceSlices as they should be, and makes them again when the
 * kubelet or anyone else has deleted them. They outlast the plugin, until the kubelet removes them.
 */
#pragma once
#include "kube/api/client.h"
#include "kube/device/device_state.h"

struct kube_publisher;

/* Borrows `state`. Publishes nothing before the first update. */
struct kube_publisher *kube_publisher_new(const struct kube_device_state *state,
                                          struct kube_api *api);
void kube_publisher_free(struct kube_publisher *publisher);

/* Call whenever the state's list has been rebuilt. */
void kube_publisher_update(struct kube_publisher *publisher);

/* Why the slices are not known to have been published, or NULL. */
const char *kube_publisher_obstacle(const struct kube_publisher *publisher);

/* How many slices it has made, changed or deleted. */
int64_t kube_publisher_writes(const struct kube_publisher *publisher);
