/* read_as_user.h - reads a piece of a file that a user has named, in a worker that has become that
 * user. So the daemon lends none of its rights, and does not wait for a file server. */
#pragma once
#include "cluster/agent/agent.h"

struct file_piece {
    const char *path;
    int64_t offset;
    size_t most;
};

/* For a handler to return, as the caller of `rpc`. It gives RPC_AGAIN until the bytes are attached
 * to the reply. Then *size is the file's, or 0 unless that is a regular file. */
MUST_USE int read_as_user(struct agent *a, struct rpc *rpc, struct file_piece piece, int64_t *size,
                          struct error *err);
