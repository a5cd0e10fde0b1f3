/* driver.h - the DRA driver, as the kubelet sees it: one socket, which the kubelet finds by itself.
 */
#pragma once
#include "base/text.h"
#include "kube/api/client.h"
#include "kube/device/device_state.h"

struct kube_dra_driver;

/* Whether a rule asks for it, or claims that were prepared under earlier rules have yet to end. */
bool kube_dra_driver_is_needed(const struct kube_device_state *state);

struct kube_dra_driver *kube_dra_driver_new(struct kube_device_state *state, struct kube_api *api,
                                            struct error *err);
void kube_dra_driver_free(struct kube_dra_driver *driver);

/* Call whenever the state's list has been rebuilt. The driver serves from the first call on. */
void kube_dra_driver_update(struct kube_dra_driver *driver);

/* Why it is not ready, or NULL. */
const char *kube_dra_driver_obstacle(const struct kube_dra_driver *driver);

void kube_dra_driver_add_metrics(const struct kube_dra_driver *driver, struct text *page);
