/* device_state.h - the node plugin's state: its cards, its device list, and who holds what. */
#pragma once
#include "kube/common/program.h"
#include "kube/device/checkpoint.h"
#include "kube/device/pods.h"
#include "kube/device/prepared.h"
#include "plugin/cards.h"

struct kube_device_state {
    const struct kube_program *program;
    struct plugin_cards cards;
    struct kube_device_list list;
    json_t *accounts;      /* as in accounts.h */
    json_t *pod_resources; /* the last reply, as in pod_resources.h; or NULL */
    struct kube_prepared prepared;
    struct kube_pods pods; /* empty unless they are watched */
    struct kube_checkpoint checkpoint;

    char *plugin_folder; /* where device plugins put their sockets */
    int lock;
    struct strings logged; /* the status lines that were last logged */
};

/* Locks the kubelet's folder against other copies of the plugin. Clear `state` even on failure. */
MUST_USE int kube_device_state_open(struct kube_device_state *state,
                                    const struct kube_program *program, struct error *err);

/* The claims stay in force. */
void kube_device_state_clear(struct kube_device_state *state);

/* Rebuilds `list` from `cards` and `pod_resources`. A unit is healthy only if its card is claimed,
 * and no pod still holds it in another way. Logs what has changed, and adds those lines to
 * `changes`. */
void kube_device_state_update(struct kube_device_state *state, struct strings *changes);

MUST_USE int kube_device_state_save_accounts(const struct kube_device_state *state,
                                             struct error *err);
MUST_USE int kube_device_state_save_prepared(const struct kube_device_state *state,
                                             struct error *err);

/* Whether a pod may hold a card, as far as the last reply of the kubelet's tells. */
bool kube_device_state_is_in_use(const struct kube_device_state *state);

/* Removes the claims and every stored file. Call it once the state has been cleared. */
MUST_USE int kube_device_state_erase(struct kube_program *program, struct error *err);

/* The `drain`, `resume` and `withdraw` commands. */
MUST_USE int kube_device_state_drain(struct kube_program *program, struct error *err);
MUST_USE int kube_device_state_resume(struct kube_program *program, struct error *err);
MUST_USE int kube_device_state_withdraw(struct kube_program *program, struct error *err);
