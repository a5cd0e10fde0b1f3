/* Xid events. A set gets each of a card's Xids once, and again if an edit changes it. */
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sim/nvml/visit.h"

struct subscription {
    struct nvml_device *device;
    char uuid[SIM_STRING_SIZE];
    struct sim_xid delivered[CARD_MAX_XIDS];
    size_t delivered_count;
};

struct nvml_event_set {
    struct subscription *subscriptions;
    size_t count;
};

int nvmlEventSetCreate(struct nvml_event_set **set)
{
    AUTO_VISIT struct visit visit = visit_machine(__func__, set);
    if (visit.status == NVML_SUCCESS)
        *set = xcalloc(1, sizeof **set);
    return visit.status;
}

int nvmlEventSetFree(struct nvml_event_set *set)
{
    if (!set)
        return NVML_ERROR_INVALID_ARGUMENT;
    free(set->subscriptions);
    free(set);
    return NVML_SUCCESS;
}

int nvmlDeviceGetSupportedEventTypes(struct nvml_device *device, uint64_t *types)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, types);
    if (visit.status == NVML_SUCCESS)
        *types = NVML_EVENT_XID;
    return visit.status;
}

int nvmlDeviceRegisterEvents(struct nvml_device *device, uint64_t types, struct nvml_event_set *set)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, set);
    if (visit.status)
        return visit.status;
    if (!(types & NVML_EVENT_XID))
        return NVML_ERROR_NOT_SUPPORTED;
    for (size_t i = 0; i < set->count; i++) {
        if (set->subscriptions[i].device == device)
            return NVML_SUCCESS;
    }
    struct subscription *subscription = ARRAY_PUSH(set->subscriptions, set->count);
    subscription->device = device;
    STRING_COPY(subscription->uuid, visit.card->uuid);
    return NVML_SUCCESS;
}

/* NULL if there is no new Xid. A failed card still sends events: Xid 79 reports its loss. */
static const struct sim_xid *next_xid(struct subscription *subscription,
                                      const struct machine *machine)
{
    for (size_t i = 0; i < machine->card_count; i++) {
        const struct sim_card *card = &machine->cards[i];
        if (!string_equal(card->uuid, subscription->uuid))
            continue;
        size_t same = 0;
        while (same < MIN(card->xid_count, subscription->delivered_count) &&
               !memcmp(&card->xids[same], &subscription->delivered[same], sizeof *card->xids))
            same++;
        subscription->delivered_count = same;
        if (same == card->xid_count)
            return NULL;
        subscription->delivered[subscription->delivered_count++] = card->xids[same];
        return &card->xids[same];
    }
    return NULL;
}

static int wait_for_event(const char *call, struct nvml_event_set *set, struct nvml_event *event,
                          unsigned timeout_ms)
{
    if (!set || !event)
        return NVML_ERROR_INVALID_ARGUMENT;
    int64_t deadline_ms = clock_steady_ms() + timeout_ms;
    AUTO_VISIT struct visit visit = visit_machine(call, true);
    for (; visit.status == NVML_SUCCESS; visit_pause(&visit)) {
        for (size_t i = 0; i < set->count; i++) {
            const struct sim_xid *xid = next_xid(&set->subscriptions[i], visit.machine);
            if (!xid)
                continue;
            /* UNKNOWN is NVML_NO_INSTANCE. */
            *event = (struct nvml_event){set->subscriptions[i].device, NVML_EVENT_XID,
                                         (uint64_t)xid->xid, (uint32_t)xid->gpu_instance,
                                         (uint32_t)xid->compute_instance};
            return NVML_SUCCESS;
        }
        if (clock_steady_ms() >= deadline_ms)
            return NVML_ERROR_TIMEOUT;
    }
    return visit.status;
}

int nvmlEventSetWait(struct nvml_event_set *set, struct nvml_event *event, unsigned timeout_ms)
{
    return wait_for_event(__func__, set, event, timeout_ms);
}

int nvmlEventSetWait_v2(struct nvml_event_set *set, struct nvml_event *event, unsigned timeout_ms)
{
    return wait_for_event(__func__, set, event, timeout_ms);
}
