#include "job/usage.h"

#include "base/alloc.h"
#include "base/text.h"

static const struct card_use unsampled = {.memory_mib = UNKNOWN, .peak_mib = UNKNOWN};

void job_usage_clear(struct job_usage *usage)
{
    free(usage->cards);
    free(usage->pids);
    *usage = (struct job_usage){0};
}

struct card_use job_usage_card(const struct job_usage *usage, size_t place)
{
    return place < usage->count ? usage->cards[place] : unsampled;
}

struct card_use *job_usage_open(struct job_usage *usage, size_t place)
{
    while (usage->count <= place)
        *ARRAY_PUSH(usage->cards, usage->count) = unsampled;
    return &usage->cards[place];
}

int64_t job_usage_peak_mib(const struct job_usage *usage)
{
    int64_t peak_mib = UNKNOWN;
    for (size_t i = 0; i < usage->count; i++)
        peak_mib = MAX(peak_mib, usage->cards[i].peak_mib);
    return peak_mib;
}

bool card_use_note_memory(struct card_use *use, int64_t memory_mib)
{
    bool higher = memory_mib > use->peak_mib;
    use->memory_mib = memory_mib;
    use->peak_mib = MAX(use->peak_mib, memory_mib);
    return higher;
}

void card_use_note_load(struct card_use *use, int64_t percent, int64_t elapsed_ms)
{
    if (percent != UNKNOWN) {
        use->measured_ms += elapsed_ms;
        use->busy_ms += (elapsed_ms * MIN(percent, 100) + 50) / 100;
    }
    /* A MIG slice reports no load, but no work is done without memory. */
    bool idle = percent == 0 || (percent == UNKNOWN && use->memory_mib == 0);
    use->idle_ms = idle ? use->idle_ms + elapsed_ms : 0;
    use->unloaded_ms = percent == 0 ? use->unloaded_ms + elapsed_ms : 0;
}

json_t *job_usage_to_json(const struct job_usage *usage)
{
    json_t *cards = json_array();
    for (size_t i = 0; i < usage->count; i++) {
        const struct card_use *use = &usage->cards[i];
        json_array_append_new(
            cards,
            json_pack("{so so sI sI sI sI}", "model", json_nonempty(use->model), "peak_mib",
                      json_known(use->peak_mib), "measured_ms", (json_int_t)use->measured_ms,
                      "busy_ms", (json_int_t)use->busy_ms, "idle_ms", (json_int_t)use->idle_ms,
                      "unloaded_ms", (json_int_t)use->unloaded_ms));
    }
    return cards;
}

void job_usage_from_json(struct job_usage *usage, const json_t *json)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *card = json_array_get(json, i);
        struct card_use *use = job_usage_open(usage, i);
        STRING_COPY(use->model, json_get_string(card, "model", ""));
        use->peak_mib = json_get_integer(card, "peak_mib", UNKNOWN);
        use->measured_ms = json_get_integer(card, "measured_ms", 0);
        use->busy_ms = json_get_integer(card, "busy_ms", 0);
        use->idle_ms = json_get_integer(card, "idle_ms", 0);
        use->unloaded_ms = json_get_integer(card, "unloaded_ms", 0);
    }
}
