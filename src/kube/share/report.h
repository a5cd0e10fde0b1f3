/* report.h - what a node tells the scheduler of its shared cards, in two annotations. Pure. */
#pragma once
#include "base/error.h"
#include "base/json.h"
#include "inventory/node.h"

#define KUBE_REGISTER_KEY "volcano.sh/node-vgpu-register"
#define KUBE_HEARTBEAT_KEY "gpulot/heartbeat"

struct kube_card {
    char uuid[GPU_UUID_SIZE], name[GPU_NAME_SIZE];
    int64_t slots, memory_mib;
    bool healthy;
};

/* Zero is the empty report. */
struct kube_report {
    struct kube_card *cards;
    size_t count;
};

struct kube_heartbeat {
    int64_t sent_ms; /* by the node's wall clock */
    int64_t interval_ms;
};

/* The value of KUBE_REGISTER_KEY. The caller frees it. */
char *kube_report_text(const struct kube_report *report);

/* Fails if any record is bad. Clear the report even after a failure. */
MUST_USE int kube_report_parse(struct kube_report *report, const char *text, struct error *err);
void kube_report_clear(struct kube_report *report);

/* NULL if the report has no such card. */
const struct kube_card *kube_report_find(const struct kube_report *report, const char *uuid);

/* The value of KUBE_HEARTBEAT_KEY. The caller frees it. */
char *kube_heartbeat_text(struct kube_heartbeat heartbeat);
MUST_USE int kube_heartbeat_parse(struct kube_heartbeat *heartbeat, const char *text,
                                  struct error *err);
