#include "kube/share/assignment.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kube/common/object.h"

char *kube_assignment_text(const struct kube_assignment *assignment,
                           const struct kube_pod_request *wanted)
{
    AUTO_TEXT struct text text = {0};
    for (size_t ask = 0; ask < wanted->ask_count; ask++) {
        text_separate(&text, ";");
        for (size_t i = 0; i < assignment->count; i++) {
            const struct kube_share *share = &assignment->shares[i];
            if (share->ask == ask)
                text_addf(&text, "%s,NVIDIA,%" PRId64 ",%" PRId64 ":", share->uuid,
                          share->memory_mib, share->cores);
        }
    }
    return text_take(&text);
}

static int parse_record(const char *record, struct kube_share *share, struct error *err)
{
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, record, ',');
    if (fields.count != 4 || !*fields.items[0] || strlen(fields.items[0]) >= GPU_UUID_SIZE ||
        integer_parse(fields.items[2], 1, SIZE_MAX_MIB, &share->memory_mib, NULL) < 0 ||
        integer_parse(fields.items[3], 0, 100, &share->cores, NULL) < 0)
        return error_set(err, ERROR_INVALID, "'%.120s' is not UUID,NVIDIA,MIB,CORES", record);
    STRING_COPY(share->uuid, fields.items[0]);
    return 0;
}

/* Adds the pieces that are not empty. */
static void split_list(struct strings *pieces, const char *text, char separator)
{
    AUTO_STRINGS struct strings all = {0};
    strings_split(&all, text, separator);
    for (size_t i = 0; i < all.count; i++) {
        if (*all.items[i])
            strings_add(pieces, all.items[i]);
    }
}

static int parse_container(struct kube_assignment *assignment, const char *text,
                           const struct kube_pod_request *wanted, size_t place, struct error *err)
{
    const struct kube_ask *ask = &wanted->asks[place];
    AUTO_STRINGS struct strings records = {0}, uuids = {0};
    split_list(&records, text, ':');
    for (size_t i = 0; i < records.count && uuids.count <= (size_t)ask->cards; i++) {
        struct kube_share *share = ARRAY_PUSH(assignment->shares, assignment->count);
        share->ask = place;
        if (parse_record(records.items[i], share, err) < 0)
            return -1;
        if (share->cores != ask->cores || (ask->memory_mib && share->memory_mib != ask->memory_mib))
            return error_set(err, ERROR_INVALID, "'%.120s' is not what it asks for",
                             records.items[i]);
        if (strings_contain(&uuids, share->uuid))
            return error_set(err, ERROR_INVALID, "%s is named twice", share->uuid);
        strings_add(&uuids, share->uuid);
    }
    if (uuids.count != (size_t)ask->cards)
        return error_set(err, ERROR_INVALID, "it does not name the %" PRId64 " card%s asked for",
                         ask->cards, plural(ask->cards));
    return 0;
}

int kube_assignment_parse_from(struct kube_assignment *assignment, const char *text,
                               const struct kube_pod_request *wanted, size_t first,
                               struct error *err)
{
    AUTO_STRINGS struct strings containers = {0};
    split_list(&containers, text, ';');
    if (first + containers.count != wanted->ask_count)
        return error_set(
            err, ERROR_INVALID,
            KUBE_ASSIGNMENT_KEY " serves %zu container%s, and the pod has %zu to serve",
            containers.count, plural((int64_t)containers.count), wanted->ask_count - first);
    for (size_t i = first; i < wanted->ask_count; i++) {
        if (parse_container(assignment, containers.items[i - first], wanted, i, err) < 0)
            return error_wrap(err, KUBE_ASSIGNMENT_KEY ": container %s", wanted->asks[i].container);
    }
    return 0;
}

int kube_assignment_parse(struct kube_assignment *assignment, const char *text,
                          const struct kube_pod_request *wanted, struct error *err)
{
    return kube_assignment_parse_from(assignment, text, wanted, 0, err);
}

void kube_assignment_clear(struct kube_assignment *assignment)
{
    free(assignment->shares);
    *assignment = (struct kube_assignment){0};
}

struct kube_load *kube_loads_at(struct kube_loads *loads, const char *uuid)
{
    for (size_t i = 0; i < loads->count; i++) {
        if (string_equal(loads->cards[i].uuid, uuid))
            return &loads->cards[i];
    }
    struct kube_load *load = ARRAY_PUSH(loads->cards, loads->count);
    STRING_COPY(load->uuid, uuid);
    return load;
}

void kube_load_add(struct kube_load *sum, const struct kube_load *more)
{
    sum->memory_mib += more->memory_mib;
    sum->cores += more->cores;
    sum->slots += more->slots;
}

struct kube_loads kube_loads_of(const struct kube_assignment *assignment,
                                const struct kube_pod_request *wanted)
{
    struct kube_loads loads = {0};
    /* Sum the main containers first; each init container then raises the peak if it needs more. */
    static const enum kube_stage order[] = {KUBE_STAGE_MAIN, KUBE_STAGE_INIT, KUBE_STAGE_SIDECAR};
    for (size_t turn = 0; turn < ARRAY_LEN(order); turn++) {
        for (size_t i = 0; i < assignment->count; i++) {
            const struct kube_share *share = &assignment->shares[i];
            if (wanted->asks[share->ask].stage != order[turn])
                continue;
            struct kube_load *load = kube_loads_at(&loads, share->uuid);
            if (order[turn] == KUBE_STAGE_INIT) {
                load->memory_mib = MAX(load->memory_mib, share->memory_mib);
                load->cores = MAX(load->cores, share->cores);
                load->slots = MAX(load->slots, 1);
            } else {
                kube_load_add(load, &(struct kube_load){"", share->memory_mib, share->cores, 1});
            }
        }
    }
    return loads;
}

/* Takes the annotation at its word, with every container running at once. */
static bool sum_records(struct kube_loads *loads, const char *text)
{
    AUTO_FREE char *flat = xstrdup(text);
    for (char *mark = flat; (mark = strchr(mark, ';'));)
        *mark = ':';
    AUTO_STRINGS struct strings records = {0};
    split_list(&records, flat, ':');
    for (size_t i = 0; i < records.count; i++) {
        struct kube_share share = {0};
        if (loads->count > NODE_MAX_GPUS || parse_record(records.items[i], &share, NULL) < 0) {
            kube_loads_clear(loads);
            return false;
        }
        /* Both name a MIG slice as UUID[PROFILE-N]. */
        *strchrnul(share.uuid, '[') = '\0';
        kube_load_add(kube_loads_at(loads, share.uuid),
                      &(struct kube_load){"", share.memory_mib, share.cores, 1});
    }
    return records.count > 0;
}

bool kube_loads_of_pod(struct kube_loads *loads, const json_t *pod,
                       const struct kube_pod_request *wanted)
{
    const char *text = kube_annotation(pod, KUBE_ASSIGNMENT_KEY);
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (wanted->ask_count && kube_assignment_parse(&assignment, text, wanted, NULL) == 0) {
        *loads = kube_loads_of(&assignment, wanted);
        return true;
    }
    return sum_records(loads, *text ? text : kube_annotation(pod, KUBE_HAMI_ASSIGNMENT_KEY));
}

void kube_loads_clear(struct kube_loads *loads)
{
    free(loads->cards);
    *loads = (struct kube_loads){0};
}
