/* host.h - which host this is, and whether its GPUs are simulated. */
#pragma once
#include "base/error.h"

#define HOST_NAME_SIZE 65
#define CONFIG_SYSTEM_FILE "/etc/gpulot/gpulot.yaml"

struct host_identity {
    char name[HOST_NAME_SIZE]; /* GPULOT_NODE, else the host name up to its first dot */
    char *machine_file;        /* GPULOT_SIMULATE as an absolute path; NULL on real hardware */
    char inventory_id[24];     /* "real" or "sim-HASH": keeps each machine file's state apart */
};

/* Reads the environment. A missing machine file is not an error here: the probe reports it, and
 * running jobs must stay reachable. */
MUST_USE int host_identify(struct host_identity *host, struct error *err);
void host_identity_clear(struct host_identity *host);

/* The folder that all users' programs on this host share. It lasts until a reboot. */
const char *host_shared_folder(void);

/* The kernel's boot id. The caller frees it. */
char *boot_id(void);
