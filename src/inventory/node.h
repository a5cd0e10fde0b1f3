/* node.h - a host, its driver, its cards and the links between them. */
#pragma once
#include "base/host.h"
#include "base/strings.h"
#include "inventory/gpu.h"

#define NODE_MAX_GPUS 64

enum driver_state {
    DRIVER_OK,         /* the driver responds, perhaps with no cards */
    DRIVER_ABSENT,     /* no library, or no kernel module */
    DRIVER_MISMATCHED, /* the library and the kernel module differ in version */
    DRIVER_HUNG,
    DRIVER_RELEASED, /* an administrator has had us let go of it */
    DRIVER_FAILED,   /* anything else, a machine file that cannot be read included */
};

/* The closest common ancestor of two cards in the PCI tree. Greater is closer. */
enum pcie_path {
    PCIE_UNKNOWN,
    PCIE_SYSTEM,
    PCIE_NUMA_NODE,
    PCIE_HOST_BRIDGE,
    PCIE_SWITCHES,
    PCIE_SWITCH,
    PCIE_BOARD,
};

struct link {
    uint8_t nvlinks; /* NVLink lanes between the two, direct or through NVSwitch; 1 for xGMI */
    uint8_t pcie;    /* an enum pcie_path */
};

struct node {
    char name[HOST_NAME_SIZE];
    int64_t cpu_milli, ram_mib;
    char machine_type[128]; /* the firmware's product name */
    bool simulated;
    bool in_container;     /* in a pid namespace, so the driver may not list others' processes */
    struct strings labels; /* KEY=VALUE, for requests to match; set by the manager */

    /* Unless the state is DRIVER_OK, the cards are those last seen, and none is in service. On a
     * host with two vendors, that holds for the cards of the driver that the problem names. The
     * versions are NVIDIA's. */
    enum driver_state driver_state;
    char driver_problem[512];
    char driver_version[80];
    int cuda_major, cuda_minor;
    bool may_set_modes; /* whether this process may change a compute mode */

    struct gpu *gpus; /* in the driver's order */
    size_t gpu_count;
    struct link *links; /* gpu_count rows of gpu_count, or NULL if no link is known */
};

/* A node of `gpu_count` cards as gpu_init makes them, each with its index. */
struct node *node_new(const char *name, size_t gpu_count);
struct node *node_copy(const struct node *node);
void node_free(struct node *node);

/* The link between the cards at indexes `a` and `b` of `gpus`. */
struct link node_link(const struct node *node, size_t a, size_t b);
void node_set_link(struct node *node, size_t a, size_t b, struct link link);

/* The card with this UUID, or the one that has a MIG slice with it; else NULL. Unless `slice` is
 * NULL, it is set to that slice or to NULL. */
const struct gpu *node_find(const struct node *node, const char *uuid,
                            const struct mig_slice **slice);

bool node_has_vendor(const struct node *node, enum vendor vendor);

/* Whether each card that answers has a device node of its own, by which a cgroup can hide it. Under
 * WSL2 they have none. */
bool node_can_hide_cards(const struct node *node);
#define NO_DEVICE_NODES "the cards have no device node of their own, as under WSL2"

/* Makes each awaited card what it will be when it is back in service, for the placement engine to
 * judge what could ever run. The caller must withhold those cards. */
void node_presume_recovery(struct node *node);

const char *driver_state_name(enum driver_state state);
