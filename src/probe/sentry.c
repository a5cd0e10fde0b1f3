#include "probe/sentry.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

#define RECOUNT_MS 5000
#define STAMPS_PER_MS 1000

/* A program that faults in a loop must not keep the reading from ending. The rest can wait. */
#define EVENTS_PER_READING 256

struct post {
    char uuid[GPU_UUID_SIZE];
    struct nvml_device *device;
    int index; /* where it last answered, or UNKNOWN once another has answered there */
    bool registered;
    int64_t recount_at_ms;
    struct faults faults;
};

/* A card that has fallen off the bus cannot give its UUID, yet its last Xid is what says why. */
static struct post *find_post(const struct sentry *sentry, const struct gpu *gpu)
{
    for (size_t i = 0; i < sentry->post_count; i++) {
        struct post *post = &sentry->posts[i];
        if (*gpu->uuid ? string_equal(post->uuid, gpu->uuid) : post->index == gpu->index)
            return post;
    }
    return NULL;
}

static int64_t read_ecc(struct nvml_device *device, const struct library *library, unsigned type)
{
    uint64_t count = 0;
    int status = LIBRARY_CALL(library->ecc_total, device, type, NVML_VOLATILE_ECC, &count);
    return status == NVML_SUCCESS && count <= INT64_MAX ? (int64_t)count : UNKNOWN;
}

static void recount(struct post *post, const struct library *library)
{
    struct faults *faults = &post->faults;
    faults->ecc_corrected = read_ecc(post->device, library, NVML_MEMORY_ERROR_TYPE_CORRECTED);
    faults->ecc_uncorrected = read_ecc(post->device, library, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    bool known = LIBRARY_CALL(library->remapped_rows, post->device, &corrected, &uncorrected,
                              &pending, &failed) == NVML_SUCCESS;
    faults->remap_pending = known ? pending != 0 : UNKNOWN;
    faults->remap_failed = known ? failed != 0 : UNKNOWN;
}

static bool subscribe(struct sentry *sentry, const struct library *library,
                      struct nvml_device *device)
{
    if (!sentry->set && LIBRARY_CALL(library->events_new, &sentry->set) != NVML_SUCCESS)
        sentry->set = NULL;
    return sentry->set && LIBRARY_CALL(library->events_register, device, NVML_EVENT_XID,
                                       sentry->set) == NVML_SUCCESS;
}

void sentry_watch(struct sentry *sentry, const struct library *library, const struct card *card)
{
    struct post *post = find_post(sentry, &card->facts);
    if (!post) {
        post = ARRAY_PUSH(sentry->posts, sentry->post_count);
        post->faults = faults_unknown();
        STRING_COPY(post->uuid, card->facts.uuid);
    }
    int64_t now_ms = clock_steady_ms();
    if (!card->redescribed && now_ms < post->recount_at_ms)
        return;
    for (size_t i = 0; i < sentry->post_count; i++) {
        if (sentry->posts[i].index == card->facts.index)
            sentry->posts[i].index = UNKNOWN;
    }
    if (!post->registered || post->device != card->device)
        post->registered = subscribe(sentry, library, card->device);
    post->device = card->device;
    post->index = card->facts.index;
    post->recount_at_ms = now_ms + RECOUNT_MS;
    recount(post, library);
}

static void note_event(struct sentry *sentry, const struct nvml_event *event)
{
    for (size_t i = 0; i < sentry->post_count; i++) {
        struct post *post = &sentry->posts[i];
        if (post->device != event->device || event->type != NVML_EVENT_XID)
            continue;
        sentry->last_stamp = MAX(sentry->last_stamp + 1, clock_steady_ms() * STAMPS_PER_MS);
        faults_add_xid(&post->faults,
                       (struct xid_event){(int64_t)MIN(event->xid, INT32_MAX), sentry->last_stamp});
        post->recount_at_ms = 0;
    }
}

void sentry_report(struct sentry *sentry, const struct library *library, struct node *node)
{
    for (int i = 0; sentry->set && i < EVENTS_PER_READING; i++) {
        struct nvml_event event = {0};
        if (LIBRARY_CALL(library->events_wait, sentry->set, &event, 0) != NVML_SUCCESS)
            break;
        note_event(sentry, &event);
    }
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        const struct post *post = find_post(sentry, gpu);
        if (post)
            gpu->faults = post->faults;
    }
}

void sentry_clear(struct sentry *sentry, const struct library *library)
{
    if (sentry->set)
        (void)LIBRARY_CALL(library->events_free, sentry->set);
    free(sentry->posts);
    *sentry = (struct sentry){0};
}
