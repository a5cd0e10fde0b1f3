#include "probe/events.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

#define RECOUNT_MS 5000
#define STAMPS_PER_MS 1000

/* A program that faults in a loop must not keep a scan from ending. Further events wait. */
#define EVENTS_PER_SCAN 256

struct watched_card {
    char uuid[GPU_UUID_SIZE];
    struct nvml_device *device;
    int index; /* where it last answered, or UNKNOWN once another has answered there */
    bool registered;
    int64_t recount_at_ms;
    struct faults faults;
};

/* A card that has fallen off the bus cannot give its UUID, yet its last Xid is what says why. */
static struct watched_card *find_watched(const struct event_monitor *monitor, const struct gpu *gpu)
{
    for (size_t i = 0; i < monitor->card_count; i++) {
        struct watched_card *watched = &monitor->cards[i];
        if (*gpu->uuid ? string_equal(watched->uuid, gpu->uuid) : watched->index == gpu->index)
            return watched;
    }
    return NULL;
}

static int64_t read_ecc(struct nvml_device *device, const struct library *library, unsigned type)
{
    uint64_t count = 0;
    int status = LIBRARY_CALL(library->ecc_total, device, type, NVML_VOLATILE_ECC, &count);
    return status == NVML_SUCCESS && count <= INT64_MAX ? (int64_t)count : UNKNOWN;
}

static void recount(struct watched_card *watched, const struct library *library)
{
    struct faults *faults = &watched->faults;
    faults->ecc_corrected = read_ecc(watched->device, library, NVML_MEMORY_ERROR_TYPE_CORRECTED);
    faults->ecc_uncorrected =
        read_ecc(watched->device, library, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    bool known = LIBRARY_CALL(library->remapped_rows, watched->device, &corrected, &uncorrected,
                              &pending, &failed) == NVML_SUCCESS;
    faults->remap_failed = known ? failed != 0 : UNKNOWN;
    /* Cards before Ampere retire pages instead. */
    known = known ||
            LIBRARY_CALL(library->retirement_pending, watched->device, &pending) == NVML_SUCCESS;
    faults->remap_pending = known ? pending != 0 : UNKNOWN;
}

static bool subscribe(struct event_monitor *monitor, const struct library *library,
                      struct nvml_device *device)
{
    if (!monitor->set && LIBRARY_CALL(library->events_new, &monitor->set) != NVML_SUCCESS)
        monitor->set = NULL;
    return monitor->set && LIBRARY_CALL(library->events_register, device, NVML_EVENT_XID,
                                        monitor->set) == NVML_SUCCESS;
}

void event_monitor_watch(struct event_monitor *monitor, const struct library *library,
                         const struct card *card)
{
    struct watched_card *watched = find_watched(monitor, &card->facts);
    if (!watched) {
        watched = ARRAY_PUSH(monitor->cards, monitor->card_count);
        watched->faults = faults_unknown();
        STRING_COPY(watched->uuid, card->facts.uuid);
    }
    int64_t now_ms = clock_steady_ms();
    if (!card->redescribed && now_ms < watched->recount_at_ms)
        return;
    for (size_t i = 0; i < monitor->card_count; i++) {
        if (monitor->cards[i].index == card->facts.index)
            monitor->cards[i].index = UNKNOWN;
    }
    if (!watched->registered || watched->device != card->device)
        watched->registered = subscribe(monitor, library, card->device);
    watched->device = card->device;
    watched->index = card->facts.index;
    watched->recount_at_ms = now_ms + RECOUNT_MS;
    recount(watched, library);
}

static void note_event(struct event_monitor *monitor, const struct nvml_event *event)
{
    for (size_t i = 0; i < monitor->card_count; i++) {
        struct watched_card *watched = &monitor->cards[i];
        if (watched->device != event->device || event->type != NVML_EVENT_XID)
            continue;
        monitor->last_stamp = MAX(monitor->last_stamp + 1, clock_steady_ms() * STAMPS_PER_MS);
        faults_add_xid(&watched->faults,
                       (struct xid_event){(int64_t)MIN(event->xid, INT32_MAX), monitor->last_stamp,
                                          instance_of(event->gpu_instance),
                                          instance_of(event->compute_instance)});
        watched->recount_at_ms = 0;
    }
}

void event_monitor_report(struct event_monitor *monitor, const struct library *library,
                          struct node *node)
{
    for (int i = 0; monitor->set && i < EVENTS_PER_SCAN; i++) {
        struct nvml_event event = {.gpu_instance = NVML_NO_INSTANCE,
                                   .compute_instance = NVML_NO_INSTANCE};
        if (LIBRARY_CALL_EITHER(library->events_wait, library->events_wait_v1, monitor->set, &event,
                                0) != NVML_SUCCESS)
            break;
        note_event(monitor, &event);
    }
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        const struct watched_card *watched = find_watched(monitor, gpu);
        if (watched)
            gpu->faults = watched->faults;
    }
}

void event_monitor_clear(struct event_monitor *monitor, const struct library *library)
{
    if (monitor->set)
        (void)LIBRARY_CALL(library->events_free, monitor->set);
    free(monitor->cards);
    *monitor = (struct event_monitor){0};
}
