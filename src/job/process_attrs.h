/* process_attrs.h - what a background job inherits from the process that submitted it. */
#pragma once
#include <sched.h>
#include <sys/resource.h>

#include "base/json.h"

#define PROCESS_LIMIT_COUNT 9

extern const struct process_limit {
    const char *name;
    unsigned resource;
} process_limits[PROCESS_LIMIT_COUNT];

/* Zero is what a job gets whose submitter sent none. */
struct process_attrs {
    bool present;
    char *directory;      /* or NULL */
    char *mount;          /* the mount point that held it, or NULL for the root */
    bool from_other_host; /* so this one need not have that mount */
    mode_t umask;
    int nice;
    bool has_limit[PROCESS_LIMIT_COUNT];
    rlim_t limits[PROCESS_LIMIT_COUNT];       /* the soft ones */
    bool has_hard_limit[PROCESS_LIMIT_COUNT]; /* false also where there is no bound */
    rlim_t hard_limits[PROCESS_LIMIT_COUNT];
    cpu_set_t cpus; /* empty leaves the affinity alone */
};

void process_attrs_clear(struct process_attrs *attrs);
#define AUTO_PROCESS_ATTRS AUTO(process_attrs_clear)

/* NULL unless `present`. */
json_t *process_attrs_to_json(const struct process_attrs *attrs);
void process_attrs_from_json(struct process_attrs *attrs, const json_t *json);
