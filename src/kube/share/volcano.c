#include "kube/share/volcano.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

bool kube_scheduler_is_volcano(const struct kube_config *config, const char *scheduler)
{
    return strings_contain(&config->trusted_schedulers, scheduler) &&
           (string_equal(scheduler, KUBE_VOLCANO_NAME) ||
            !string_equal(scheduler, config->scheduler_name));
}

const char *kube_volcano_newer_name(const char *resource)
{
    if (resource && string_equal(resource, "volcano.sh/gpu-number"))
        return "volcano.sh/vgpu-number";
    if (resource && string_equal(resource, "volcano.sh/gpu-memory"))
        return "volcano.sh/vgpu-memory";
    return NULL;
}

static size_t first_main(const struct kube_pod_request *wanted)
{
    size_t first = 0;
    while (first < wanted->ask_count && wanted->asks[first].stage != KUBE_STAGE_MAIN)
        first++;
    return first;
}

/* Whether `a` gets at least the memory of `b`, on a card of any size that could serve both. */
static bool has_as_much_memory(const struct kube_ask *a, const struct kube_ask *b)
{
    if (a->memory_mib)
        return b->memory_mib && a->memory_mib >= b->memory_mib;
    int64_t percent = kube_ask_memory_mib(a, 100);
    return percent == 100 || (!b->memory_mib && percent >= kube_ask_memory_mib(b, 100));
}

/* The main container whose grant covers the init container's ask, or NULL. */
static const struct kube_ask *find_cover(const struct kube_pod_request *wanted,
                                         const struct kube_ask *init)
{
    for (size_t i = first_main(wanted); i < wanted->ask_count; i++) {
        const struct kube_ask *ask = &wanted->asks[i];
        if (ask->cards >= init->cards && ask->cores >= init->cores && has_as_much_memory(ask, init))
            return ask;
    }
    return NULL;
}

static int check_ask(const struct kube_pod_request *wanted, const struct kube_ask *ask,
                     struct error *err)
{
    const char *names[] = {ask->count_name, ask->memory_name};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (kube_volcano_newer_name(names[i]))
            return error_set(err, ERROR_REFUSED,
                             "Volcano's older mode, with %s, is not served; ask for %s", names[i],
                             kube_volcano_newer_name(names[i]));
    }
    if (ask->stage == KUBE_STAGE_SIDECAR)
        return error_set(err, ERROR_REFUSED,
                         "Volcano grants no share to a sidecar; list it under containers");
    if (ask->stage == KUBE_STAGE_INIT && !find_cover(wanted, ask))
        return error_set(err, ERROR_REFUSED,
                         "Volcano grants no share to an init container, so it can only borrow "
                         "that of a main container that asks for as many cards, as much memory "
                         "and as many cores");
    return 0;
}

int kube_volcano_check(const struct kube_pod_request *wanted, struct error *err)
{
    for (size_t i = 0; i < wanted->ask_count; i++) {
        if (check_ask(wanted, &wanted->asks[i], err) < 0)
            return error_wrap(err, "container %s", wanted->asks[i].container);
    }
    return 0;
}

static void lend_shares(struct kube_assignment *assignment, const struct kube_pod_request *wanted,
                        size_t init)
{
    const struct kube_ask *ask = &wanted->asks[init];
    size_t cover = (size_t)(find_cover(wanted, ask) - wanted->asks);
    int64_t lent = 0;
    for (size_t i = 0; i < assignment->count && lent < ask->cards; i++) {
        struct kube_share share = assignment->shares[i];
        if (share.ask != cover)
            continue;
        share.ask = init;
        share.cores = ask->cores;
        *ARRAY_PUSH(assignment->shares, assignment->count) = share;
        lent++;
    }
}

int kube_volcano_parse(struct kube_assignment *assignment, const char *text,
                       const struct kube_pod_request *wanted, struct error *err)
{
    if (kube_volcano_check(wanted, err) < 0)
        return -1;
    if (!*text)
        return error_set(err, ERROR_REFUSED,
                         "Volcano bound it with no grant; its deviceshare plugin needs "
                         "deviceshare.VGPUEnable: true");
    if (kube_assignment_parse_from(assignment, text, wanted, first_main(wanted), err) < 0)
        return -1;
    for (size_t i = 0; i < first_main(wanted); i++)
        lend_shares(assignment, wanted, i);
    return 0;
}

json_t *kube_volcano_progress(const char *text, const struct kube_pod_request *wanted,
                              size_t served)
{
    AUTO_STRINGS struct strings entries = {0};
    strings_split(&entries, text, ';');
    size_t handed = served - MIN(served, first_main(wanted));
    for (size_t i = 0; i < entries.count && handed; i++) {
        handed -= *entries.items[i] != '\0';
        *entries.items[i] = '\0';
    }
    AUTO_FREE char *rest = strings_join(&entries, ";");
    if (served < wanted->ask_count)
        return json_pack("{so}", KUBE_TO_ALLOCATE_KEY, json_from_bytes(rest));
    /* Volcano's plugin serves the oldest pod first, and so makes a served pod the newest. */
    return json_pack("{ss ss so}", KUBE_TO_ALLOCATE_KEY, "", KUBE_BIND_PHASE_KEY, "success",
                     KUBE_ASSIGNED_TIME_KEY, json_sprintf("%" PRIu64, UINT64_MAX));
}
