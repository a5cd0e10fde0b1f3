/* wire.h - messages between the probe and its child: raw structs, since both are one executable. */
#pragma once
#include <stdatomic.h>

#include "base/text.h"
#include "inventory/node.h"
#include "probe/needs.h"

#define CHILD_NAME "gpulot-probe"
#define CHILD_ARGUMENT "--probe-child"
#define CHILD_SOCKET_FD 0
#define CHILD_PROGRESS_FD 3
#define ANSWER_MAX_BYTES (64 << 20)

/* A step is the index of the card being read, or one of these. Steps run in order, and STEP_DRIVER
 * comes again at the end, to fetch events. */
enum { STEP_START = -2, STEP_DRIVER = -1 };

/* In shared memory, so that the parent can see where a child is stuck with no system calls. */
struct progress {
    _Atomic int64_t began_ms; /* by clock_steady_ms */
    _Atomic int step;
};

void progress_mark(struct progress *progress, int step);

/* Whose cards are read. */
struct probe_target {
    enum vendor vendor;
    char sysfs_root[256], device_folder[256]; /* for AMD's */
};

struct probe_request {
    struct probe_target target;
    uint64_t skipped; /* bit N: do not touch the card with index N */
    struct scan_needs needs;
    bool sets_mode; /* after the scan, give the card `uuid` this `mode` */
    enum compute_mode mode;
    char uuid[GPU_UUID_SIZE];
};

/* The packed node follows. */
struct answer {
    size_t node_bytes;
    bool needs_restart;     /* NVML failed, and must be retried in a new process */
    bool outdated;          /* the library has been upgraded, and nothing was done */
    char mode_failure[256]; /* "" if the mode was set */
};

/* Appends to `bytes`. Nodes that pack to the same bytes are equal. */
void node_pack(const struct node *node, struct text *bytes);

/* NULL if the lengths do not add up. */
struct node *node_unpack(const char *bytes, size_t length);
