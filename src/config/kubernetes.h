/* kubernetes.h - the `kubernetes` section of gpulot.yaml. */
#pragma once
#include "config/setting.h"

#define KUBE_DEFAULT_SLOTS 10
#define KUBE_VOLCANO_NAME "volcano"
#define KUBE_MAX_COPIES 1000 /* replicas or slots of one card */

enum kube_use {
    KUBE_USE_UNSET,
    KUBE_USE_WHOLE,
    KUBE_USE_TIME_SLICED,
    KUBE_USE_SHARED,
    KUBE_USE_DRA,
    KUBE_USE_DRA_SHARED,
};

const char *kube_use_name(enum kube_use use);

static inline bool kube_use_is_dra(enum kube_use use)
{
    return use == KUBE_USE_DRA || use == KUBE_USE_DRA_SHARED;
}

/* Whether the card's memory is divided into shares. */
static inline bool kube_use_has_shares(enum kube_use use)
{
    return use == KUBE_USE_SHARED || use == KUBE_USE_DRA_SHARED;
}

/* A rule covers the cards that either list names, or every card if both are empty. */
struct kube_card_rule {
    struct strings models, uuids;
    enum kube_use use;
    int64_t replicas; /* of a time-sliced card */
    int64_t slots;    /* the most containers on a shared card */
};

/* The extended resources by which a container asks for shares. No list is empty. */
struct kube_names {
    struct strings count, memory, memory_percent, cores;
};

struct kube_config {
    struct kube_card_rule *rules; /* a card follows the first rule that covers it */
    size_t rule_count;
    struct kube_names names;
    char *scheduler_name;              /* of the kube-scheduler that has our extender */
    struct strings trusted_schedulers; /* whose grants a node honours */
    char *default_scheduler;           /* what the webhook gives a pod that names none */
    char *runtime_class;               /* likewise, or NULL */
    char *dra_driver;
};

extern const struct setting kube_settings[];

bool kube_config_has_rule(const struct kube_config *config, enum kube_use use);

/* Fills in the defaults, and validates the section. */
MUST_USE int kube_config_finish(struct kube_config *config, struct error *err);
void kube_config_clear(struct kube_config *config);
