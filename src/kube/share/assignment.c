#include "kube/share/assignment.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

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

static int parse_share(const char *record, const struct kube_ask *ask, struct kube_share *share,
                       struct error *err)
{
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, record, ',');
    if (fields.count != 4 || !*fields.items[0] || strlen(fields.items[0]) >= GPU_UUID_SIZE ||
        integer_parse(fields.items[2], 1, SIZE_MAX_MIB, &share->memory_mib, NULL) < 0 ||
        integer_parse(fields.items[3], 0, 100, &share->cores, NULL) < 0)
        return error_set(err, ERROR_INVALID, "'%.120s' is not UUID,NVIDIA,MIB,CORES", record);
    STRING_COPY(share->uuid, fields.items[0]);
    if (share->cores != ask->cores || (ask->memory_mib && share->memory_mib != ask->memory_mib))
        return error_set(err, ERROR_INVALID, "'%.120s' is not what it asks for", record);
    return 0;
}

static int parse_container(struct kube_assignment *assignment, const char *text,
                           const struct kube_pod_request *wanted, size_t place, struct error *err)
{
    const struct kube_ask *ask = &wanted->asks[place];
    AUTO_STRINGS struct strings records = {0}, uuids = {0};
    strings_split(&records, text, ':');
    for (size_t i = 0; i < records.count && uuids.count <= (size_t)ask->cards; i++) {
        if (!*records.items[i])
            continue;
        struct kube_share *share = ARRAY_PUSH(assignment->shares, assignment->count);
        share->ask = place;
        if (parse_share(records.items[i], ask, share, err) < 0)
            return -1;
        if (strings_contain(&uuids, share->uuid))
            return error_set(err, ERROR_INVALID, "%s is named twice", share->uuid);
        strings_add(&uuids, share->uuid);
    }
    if (uuids.count != (size_t)ask->cards)
        return error_set(err, ERROR_INVALID, "it does not name the %" PRId64 " card%s asked for",
                         ask->cards, plural(ask->cards));
    return 0;
}

int kube_assignment_parse(struct kube_assignment *assignment, const char *text,
                          const struct kube_pod_request *wanted, struct error *err)
{
    AUTO_STRINGS struct strings containers = {0};
    strings_split(&containers, text, ';');
    size_t count = containers.count;
    if (count && !*containers.items[count - 1])
        count--;
    if (count != wanted->ask_count)
        return error_set(err, ERROR_INVALID,
                         KUBE_ASSIGNMENT_KEY
                         " serves %zu container%s, and the pod has %zu to serve",
                         count, plural((int64_t)count), wanted->ask_count);
    for (size_t i = 0; i < count; i++) {
        if (parse_container(assignment, containers.items[i], wanted, i, err) < 0)
            return error_wrap(err, KUBE_ASSIGNMENT_KEY ": container %s", wanted->asks[i].container);
    }
    return 0;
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

void kube_loads_clear(struct kube_loads *loads)
{
    free(loads->cards);
    *loads = (struct kube_loads){0};
}
