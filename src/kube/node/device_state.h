/* device_state.h - the cards that are this plugin's to offer, its claims on them, and its accounts.
 */
#pragma once
#include "kube/common/program.h"
#include "kube/node/device_list.h"
#include "plugin/cards.h"

struct kube_device_state {
    const struct kube_program *program;
    struct plugin_cards cards;
    struct kube_device_list list;
    json_t *accounts;      /* as in accounts.h */
    json_t *pod_resources; /* as in pod_resources.h, and as last heard; or NULL */

    int lock;
    struct strings logged; /* of each unit, when it was last logged */
};

/* Only one process at a time may have a kubelet's stock. Clear it after a failure too. */
MUST_USE int kube_device_state_open(struct kube_device_state *state,
                                    const struct kube_program *program, struct error *err);

/* The claims stand. */
void kube_device_state_clear(struct kube_device_state *state);

/* Makes the offer anew from `cards` and `pod_resources`. A unit is healthy only once its card is
 * claimed, and no pod holds it under settings that have since changed. */
void kube_device_state_update(struct kube_device_state *state);

MUST_USE int kube_device_state_save_accounts(const struct kube_device_state *state,
                                             struct error *err);

/* The commands of these names. */
MUST_USE int kube_device_state_resume(struct kube_program *program, struct error *err);
MUST_USE int kube_device_state_withdraw(struct kube_program *program, struct error *err);
