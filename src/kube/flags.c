#include "kube/flags.h"

#include <strings.h>

#include "base/text.h"

#define AT(field) offsetof(struct kube_options, field)
#define HOSTS (KUBE_NODE | KUBE_LABELS)
#define REVIEWERS (KUBE_SCHEDULER | KUBE_WEBHOOK)
#define ALL (HOSTS | REVIEWERS | KUBE_UNINSTALL)
#define INTERVAL_MIN_MS 10

static int read_string(const char *text, void *target, struct error *err)
{
    (void)err;
    *(const char **)target = text;
    return 0;
}

static int read_path(const char *text, void *target, struct error *err)
{
    if (*text != '/')
        return error_set(err, ERROR_INVALID, "'%.80s' is not an absolute path", text);
    return read_string(text, target, err);
}

static int read_name(const char *text, void *target, struct error *err)
{
    if (!*text || text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-.")])
        return error_set(err, ERROR_INVALID, "'%.80s' is not a Kubernetes name", text);
    return read_string(text, target, err);
}

static int read_switch(const char *text, void *target, struct error *err)
{
    static const char *const words[] = {"false", "true", "0", "1", "f", "t"};
    int found = string_index(words, ARRAY_LEN(words), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not true or false", text);
    *(bool *)target = found % 2;
    return 0;
}

static int read_either(const char *text, const char *no, const char *yes, bool *target,
                       struct error *err)
{
    *target = strcasecmp(text, yes) == 0;
    if (*target || strcasecmp(text, no) == 0)
        return 0;
    return error_set(err, ERROR_INVALID, "'%.80s' is not %s or %s", text, no, yes);
}

static int read_id_strategy(const char *text, void *target, struct error *err)
{
    return read_either(text, "uuid", "index", target, err);
}

static int read_replica_policy(const char *text, void *target, struct error *err)
{
    return read_either(text, "distributed", "packed", target, err);
}

static int read_mig_strategy(const char *text, void *target, struct error *err)
{
    return mig_strategy_parse(text, target, err);
}

static int read_policy(const char *text, void *target, struct error *err)
{
    return policy_parse(text, target, err);
}

static int read_port(const char *text, void *target, struct error *err)
{
    return integer_parse(text, 0, UINT16_MAX, target, err);
}

static int read_listings(const char *text, void *target, struct error *err)
{
    static const char *const names[] = {"envvar", "volume-mounts", "cdi-annotations", "cdi-cri"};
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, text, ',');
    for (size_t i = 0; i < words.count; i++) {
        int found = string_index(names, ARRAY_LEN(names), words.items[i]);
        if (found < 0)
            return error_set(err, ERROR_INVALID,
                             "'%.80s' is not envvar, volume-mounts, cdi-annotations or cdi-cri",
                             words.items[i]);
        *(unsigned *)target |= 1U << found;
    }
    return 0;
}

static int read_interval(const char *text, void *target, struct error *err)
{
    *(int64_t *)target = go_duration_ms(text);
    if (*(int64_t *)target >= INTERVAL_MIN_MS)
        return 0;
    return error_set(err, ERROR_INVALID, "'%.80s' is not a duration of at least %dms, such as 30s",
                     text, INTERVAL_MIN_MS);
}

static int read_sleep(const char *text, void *target, struct error *err)
{
    *(int64_t *)target = UNKNOWN;
    return string_equal(text, "infinite") ? 0 : read_interval(text, target, err);
}

/* clang-format off */
const struct kube_flag kube_flags[] = {
    {"config-file", "GFD_CONFIG_FILE,CONFIG_FILE", NULL, HOSTS, NULL,
     "NVIDIA's config file", AT(config_file), read_string, NULL},
    {"mig-strategy", "GFD_MIG_STRATEGY,MIG_STRATEGY", "migStrategy", HOSTS, "none",
     "none, single or mixed", AT(mig_strategy), read_mig_strategy, NULL},
    {"fail-on-init-error", "GFD_FAIL_ON_INIT_ERROR,FAIL_ON_INIT_ERROR", "failOnInitError", HOSTS,
     "true", "exit if the driver does not answer at the start",
     AT(fail_on_init_error), read_switch, NULL},
    {"kubeconfig", "KUBECONFIG", NULL, ALL, NULL,
     "use this file, and not the pod's service account", AT(kubeconfig), read_string, NULL},
    {"node-name", "NODE_NAME", NULL, HOSTS, NULL,
     "this host's Node", AT(node_name), read_name, NULL},
    {"metrics-address", NULL, NULL, KUBE_NODE | REVIEWERS, NULL,
     "[HOST]:PORT for /metrics, /healthz and /readyz", AT(metrics_address), read_string, NULL},

    {"device-list-strategy", "DEVICE_LIST_STRATEGY", "plugin.deviceListStrategy", KUBE_NODE,
     "envvar", "any of envvar, volume-mounts, cdi-annotations and cdi-cri",
     AT(listings), read_listings, NULL},
    {"device-id-strategy", "DEVICE_ID_STRATEGY", "plugin.deviceIDStrategy", KUBE_NODE, "uuid",
     "how the runtime is told of a card: uuid or index", AT(ids_by_index), read_id_strategy, NULL},
    {"shared-devices-allocation-policy", "SHARED_DEVICES_ALLOCATION_POLICY",
     "plugin.sharedDevicesAllocationPolicy", KUBE_NODE, "distributed",
     "of time-sliced cards: distributed or packed", AT(pack_replicas), read_replica_policy, NULL},
    {"pass-device-specs", "PASS_DEVICE_SPECS", "plugin.passDeviceSpecs", KUBE_NODE, "false",
     "have the kubelet add the device nodes", AT(pass_device_specs), read_switch, NULL},
    {"nvidia-driver-root,driver-root", "NVIDIA_DRIVER_ROOT", "nvidiaDriverRoot", KUBE_NODE, "/",
     "where the driver is on the host", AT(driver_root), read_string, NULL},
    {"nvidia-dev-root,dev-root", "NVIDIA_DEV_ROOT", "nvidiaDevRoot", KUBE_NODE, NULL,
     "the host's folder that has dev/, if not the driver's", AT(device_root), read_string, NULL},
    {"driver-root-ctr-path,container-driver-root", "DRIVER_ROOT_CTR_PATH,CONTAINER_DRIVER_ROOT",
     "plugin.containerDriverRoot", HOSTS, "/driver-root",
     "where the driver's root is mounted here; NVML is looked for there first", AT(container_driver_root), read_string, NULL},
    {"cdi-kind", NULL, NULL, KUBE_NODE, "nvidia.com/gpu",
     "the kind in the host's CDI specification", AT(cdi_kind), read_string, NULL},
    {"cdi-annotation-prefix", "CDI_ANNOTATION_PREFIX", "plugin.cdiAnnotationPrefix", KUBE_NODE,
     "cdi.k8s.io/", "for cdi-annotations", AT(cdi_annotation_prefix), read_string, NULL},
    {"cdi-dir", NULL, NULL, KUBE_NODE, "/var/run/cdi",
     "where to write the CDI specifications of DRA's claims", AT(cdi_folder), read_string, NULL},
    {"cdi-static-dir", NULL, NULL, KUBE_NODE, "/etc/cdi",
     "the host's other folder of CDI specifications", AT(cdi_static_folder), read_string, NULL},
    {"kubelet-socket", "KUBELET_SOCKET", NULL, KUBE_NODE, NULL,
     "where device plugins register, if not in --kubelet-dir", AT(kubelet_socket), read_path, NULL},
    {"kubelet-dir", NULL, NULL, KUBE_NODE, "/var/lib/kubelet",
     "has device-plugins/, pod-resources/ and plugins_registry/", AT(kubelet_folder), read_string, NULL},
    {"state-dir", NULL, NULL, KUBE_NODE | KUBE_DRAIN | KUBE_RESUME, "/var/lib/gpulot-kube",
     "keeps the cards' faults and accounts", AT(state_folder), read_string, NULL},
    {"reason", NULL, NULL, KUBE_DRAIN, NULL,
     "shown in the plugin's log", AT(drain_reason), read_string, NULL},
    {"release", NULL, NULL, KUBE_DRAIN, "false",
     "also let go of the driver, for a reset or an upgrade", AT(release), read_switch, NULL},
    {"host-state-dir", NULL, NULL, KUBE_NODE, NULL, "the host's path to that, if it differs",
     AT(host_state_folder), read_string, NULL},
    {"measure-memory", NULL, NULL, KUBE_NODE, "false",
     "measure each container's GPU memory; only in the host's PID namespace",
     AT(measure_memory), read_switch, NULL},
    {"health-interval", NULL, NULL, KUBE_NODE, "5s",
     "between readings of the cards", AT(health_interval_ms), read_interval, NULL},
    {"heartbeat-interval", NULL, NULL, KUBE_NODE, "30s",
     "between reports to the scheduler", AT(heartbeat_interval_ms), read_interval, NULL},

    {"label-node", NULL, NULL, HOSTS, "false",
     "put the labels straight onto the Node", AT(label_node), read_switch, NULL},
    {"output-file,output,o", "GFD_OUTPUT_FILE", "gfd.outputFile", HOSTS, NULL,
     "write the labels to this feature file; '' is standard output",
     AT(output_file), read_string, NULL},
    {"no-timestamp", "GFD_NO_TIMESTAMP", "gfd.noTimestamp", HOSTS, "false",
     "leave out nvidia.com/gfd.timestamp", AT(no_timestamp), read_switch, NULL},
    {"machine-type-file", "GFD_MACHINE_TYPE_FILE", "gfd.machineTypeFile", HOSTS, NULL,
     "read nvidia.com/gpu.machine from here", AT(machine_type_file), read_string, NULL},
    {"oneshot", "GFD_ONESHOT", "gfd.oneshot", KUBE_LABELS, "false",
     "label once and exit", AT(oneshot), read_switch, NULL},
    {"sleep-interval", "GFD_SLEEP_INTERVAL", "gfd.sleepInterval", KUBE_LABELS, "60s",
     "between readings of the cards, or infinite", AT(sleep_interval_ms), read_sleep, NULL},

    {"policy", NULL, NULL, KUBE_SCHEDULER, "auto",
     "for pods that name none: auto, binpack or spread", AT(policy), read_policy, NULL},
    {"extender-port", NULL, NULL, KUBE_SCHEDULER, "8766",
     "on 127.0.0.1, for kube-scheduler", AT(extender_port), read_port, NULL},
    {"webhook-address", NULL, NULL, REVIEWERS, NULL,
     "[HOST]:PORT for the admission webhook", AT(webhook_address), read_string, NULL},
    {"tls-cert-file", NULL, NULL, REVIEWERS, NULL,
     "the webhook's certificate", AT(tls_certificate), read_string, NULL},
    {"tls-key-file", NULL, NULL, REVIEWERS, NULL, "its key", AT(tls_key), read_string, NULL},
    {"namespace", "NAMESPACE", NULL, REVIEWERS | KUBE_UNINSTALL, "kube-system",
     "in which gpulot is installed", AT(namespace), read_name, NULL},
    {"lease-name", NULL, NULL, KUBE_SCHEDULER, "gpulot-scheduler",
     "the Lease that the binding copy holds", AT(lease_name), read_name, NULL},
    {"follow-lease", NULL, NULL, KUBE_SCHEDULER, NULL,
     "bind only while this pod's kube-scheduler holds this Lease",
     AT(followed_lease), read_name, NULL},
    {"helm-release", NULL, NULL, KUBE_WEBHOOK | KUBE_UNINSTALL, "gpulot",
     "the release's name, which begins its objects' names", AT(helm_release), read_name, NULL},
    {"pod-name", "POD_NAME", NULL, KUBE_SCHEDULER, NULL,
     "this copy's name, unique, in the Lease", AT(pod_name), read_name, NULL},
    {"verbose", NULL, NULL, KUBE_SCHEDULER, "false",
     "log every filter and score", AT(verbose), read_switch, NULL},

    {"use-node-feature-api", "GFD_USE_NODE_FEATURE_API,USE_NODE_FEATURE_API", "useNodeFeatureAPI",
     KUBE_LABELS, "false", "use the feature file or --label-node", .harmless = "false,0"},
    {"device-discovery-strategy", "DEVICE_DISCOVERY_STRATEGY", "deviceDiscoveryStrategy", HOSTS,
     .help = "cards are found through NVML", .harmless = "auto,nvml"},
    {"gds-enabled", "GDS_ENABLED", "gdsEnabled", KUBE_NODE, "false",
     "set NVIDIA_GDS in the pod", .harmless = "false,0"},
    {"mofed-enabled", "MOFED_ENABLED", "mofedEnabled", KUBE_NODE, "false",
     "set NVIDIA_MOFED in the pod", .harmless = "false,0"},
    {"gdrcopy-enabled", "GDRCOPY_ENABLED", "gdrcopyEnabled", KUBE_NODE, "false",
     "set NVIDIA_GDRCOPY in the pod", .harmless = "false,0"},
    {"imex-channel-ids", "IMEX_CHANNEL_IDS", NULL, KUBE_NODE,
     .help = "no IMEX channel is passed", .harmless = ""},
    {"imex-required", "IMEX_REQUIRED", NULL, KUBE_NODE, "false",
     "no IMEX channel is passed", .harmless = "false,0"},
    {"disable-healthchecks", "DP_DISABLE_HEALTHCHECKS", NULL, KUBE_NODE,
     .help = "list Xids under ignored_xids in gpulot.yaml", .harmless = ""},
    {"enable-healthchecks", "DP_ENABLE_HEALTHCHECKS", NULL, KUBE_NODE, .help = NULL},
    {"mps-root", "MPS_ROOT", "mpsRoot", KUBE_NODE, .help = NULL},
    {"nvidia-cdi-hook-path,nvidia-ctk-path", "NVIDIA_CDI_HOOK_PATH,NVIDIA_CTK_PATH",
     "plugin.nvidiaCTKPath", KUBE_NODE, .help = NULL},
    {"cdi-disable-hooks", "CDI_DISABLE_HOOKS", NULL, KUBE_NODE, .help = NULL},
    {"cdi-feature-flags", "CDI_FEATURE_FLAGS", NULL, KUBE_NODE, .help = NULL},
    {"namespace", NULL, NULL, KUBE_LABELS, .help = NULL},
    {"pod-name", NULL, NULL, KUBE_LABELS, .help = NULL},
    {"kube-api-qps", "KUBE_API_QPS", NULL, KUBE_LABELS, .help = NULL},
    {"kube-api-burst", "KUBE_API_BURST", NULL, KUBE_LABELS, .help = NULL},
    {0},
};
/* clang-format on */
