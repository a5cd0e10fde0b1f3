/* option_values.h - gpulot-kube's options once they have been parsed. */
#pragma once
#include "base/json.h"
#include "inventory/labels.h"
#include "request/request.h"

enum kube_verb {
    KUBE_NODE = 1,
    KUBE_LABELS = 2,
    KUBE_SCHEDULER = 4,
    KUBE_RESUME = 8,
    KUBE_WITHDRAW = 16,
    KUBE_DRAIN = 32,
    KUBE_WEBHOOK = 64,
    KUBE_UNINSTALL = 128,
};

/* The ways to tell a container runtime of a container's cards. */
enum kube_listing {
    KUBE_LIST_ENVVAR = 1,
    KUBE_LIST_VOLUME_MOUNTS = 2,
    KUBE_LIST_CDI_ANNOTATIONS = 4,
    KUBE_LIST_CDI_CRI = 8,
};

struct kube_replicas {
    char *resource;
    int64_t count;
};

struct kube_time_slicing {
    bool rename, refuse_several;
    struct kube_replicas *resources;
    size_t resource_count;
};

/* A string that was not given, and has no default, is NULL. */
struct kube_options {
    json_t *values;          /* owns the strings */
    struct strings warnings; /* about options that were given but have no effect */
    const char *config_file, *kubeconfig, *node_name, *metrics_address;
    const char *uuid; /* to resume */
    const char *drain_reason;
    bool release;
    enum kube_verb verb;

    enum mig_strategy mig_strategy;
    struct kube_time_slicing time_slicing;

    unsigned listings;
    bool fail_on_init_error, ids_by_index, pack_replicas, pass_device_specs, measure_memory;
    const char *driver_root, *device_root, *container_driver_root;
    const char *cdi_kind, *cdi_annotation_prefix, *cdi_folder, *cdi_static_folder;
    const char *kubelet_folder, *kubelet_socket, *state_folder, *host_state_folder;
    int64_t health_interval_ms, heartbeat_interval_ms;

    int64_t sleep_interval_ms; /* UNKNOWN for ever */
    const char *output_file;   /* "" is standard output */
    const char *machine_type_file;
    bool oneshot, no_timestamp, label_node;

    enum policy policy;
    int64_t extender_port;
    const char *webhook_address, *tls_certificate, *tls_key;
    const char *namespace, *lease_name, *followed_lease, *pod_name, *helm_release;
    bool verbose;
};
