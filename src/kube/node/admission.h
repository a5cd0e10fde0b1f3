/* admission.h - answers the kubelet's calls about shares. The calls name no pod, so we ask the
 * kubelet which pods it has, and the API server what each was granted. */
#pragma once
#include "grpc/server.h"
#include "kube/api/client.h"
#include "kube/device/device_state.h"
#include "kube/node/pod_watch.h"

/* State shared by a host's endpoints. */
struct kube_plugin {
    struct kube_device_state state;
    struct kube_api *api;             /* NULL unless the settings need it */
    struct kube_pod_watch *pod_watch; /* likewise */
    struct {
        int64_t registrations, allocations, refusals;
    } tally;
    /* Called when the kubelet starts or stops listening to an endpoint. */
    void (*on_listening)(void *context);
    void *context;
};

enum kube_admission_kind { KUBE_ALLOCATE, KUBE_PRE_START };

/* Answers or fails `call` within 20 s. Borrows `resource`. */
void kube_admission_take(struct kube_plugin *plugin, enum kube_admission_kind kind,
                         struct grpc_call *call, const char *resource, char **ids, size_t count);

/* Logs, counts and sends the refusal of a container. */
void kube_refuse(struct kube_plugin *plugin, struct grpc_call *call, const struct error *err);
