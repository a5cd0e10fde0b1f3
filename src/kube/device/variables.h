/* variables.h - what a container is told of its shares, by the device plugin or by CDI. Pure. */
#pragma once
#include "kube/common/program.h"

/* A container's part of one card. */
struct kube_portion {
    const char *uuid;
    int64_t memory_mib, card_mib, cores;
};

/* Adds NAME=VALUE for each variable, but not for those that list the cards. Under the cap, the
 * processes that are given one `cap_name` share their limits. */
void kube_share_variables(struct strings *variables, const struct kube_program *program,
                          const struct kube_portion *portions, size_t count, const char *cap_name);

static inline bool kube_shares_are_capped(const struct kube_program *program)
{
    return program->config->shares.level == SHARE_CAP;
}
