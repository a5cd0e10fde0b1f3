/* Tries one change to a request at a time, the least costly first. */
#include "queue/advice.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "queue/outlook.h"

/* A copy of a waiting entry, to try changes on. Each attempt that fails undoes its change. */
struct trial {
    const struct sched_pass *pass;
    struct queue_entry entry;
    struct request *request;
    struct task_group *group;
    struct advice *advice;
    struct advice_bounds bounds;
};

void advice_clear(struct advice *advice)
{
    text_clear(&advice->words);
    text_clear(&advice->flags);
}

static bool starts(const struct trial *trial)
{
    AUTO_TEXT struct text reason = {0};
    return request_check(trial->request, NULL) == 0 &&
           !outlook_reason(trial->pass, &trial->entry, &reason);
}

/* Advises the flags that `format` makes. `more` ends the sentence. Returns true. */
static PRINTF(3, 4) bool advise(const struct trial *trial, const char *more, const char *format,
                                ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_addv(&trial->advice->flags, format, arguments);
    va_end(arguments);
    text_addf(&trial->advice->words, "%s would let it start now%s", trial->advice->flags.data,
              more);
    return true;
}

/* Whether it starts with `size` bytes of the request, at `part`, made zero. */
static bool starts_without(const struct trial *trial, void *part, size_t size)
{
    AUTO_FREE void *saved = xmemdup(part, size);
    memset(part, 0, size);
    bool result = memcmp(saved, part, size) != 0 && starts(trial);
    memcpy(part, saved, size);
    return result;
}

/* The greatest value below the present one with which it starts, or 0. */
static int64_t greatest_that_starts(const struct trial *trial, int64_t *part)
{
    int64_t asked = *part, good = 0, bad = asked;
    while (bad - good > 1) {
        *part = good + (bad - good) / 2;
        *(starts(trial) ? &good : &bad) = *part;
    }
    *part = asked;
    return good;
}

/* `who` needs the cards at `end_ms`. */
static bool try_ending_by(const struct trial *trial, int64_t end_ms, const char *who)
{
    /* A little less than the gap, which shrinks while the user reads this. */
    int64_t gap_s = (end_ms - trial->pass->now_ms) / 1000;
    int64_t limit_s = gap_s >= 180 ? (gap_s / 60 - 1) * 60 : gap_s / 2;
    if (trial->bounds.most_time_s != UNKNOWN)
        limit_s = MIN(limit_s, trial->bounds.most_time_s);
    int64_t asked_s = trial->request->time_limit_s;
    trial->request->time_limit_s = limit_s;
    bool result = limit_s >= trial->bounds.least_time_s && starts(trial);
    trial->request->time_limit_s = asked_s;
    AUTO_FREE char *more = xasprintf(", and end before %s needs the cards", who);
    return result && advise(trial, more, "--time %s", duration_label(limit_s).text);
}

static bool try_time_limit(const struct trial *trial)
{
    const struct top_job *top_job = &trial->pass->top_job;
    if (top_job->entry && try_ending_by(trial, top_job->backfill_until_ms, top_job->entry->name))
        return true;
    const struct reservation *in_way = outlook_reservation_in_way(trial->pass, &trial->entry);
    AUTO_FREE char *name = in_way ? xasprintf("reservation %" PRId64, in_way->id) : NULL;
    return in_way &&
           try_ending_by(trial, in_way->span.from_ms - queue_entry_overrun_ms(&trial->entry), name);
}

static bool try_dropping_a_flag(const struct trial *trial)
{
    struct card_needs *cards = &trial->group->cards;
#define PART(field) &(field), sizeof(field)
    const struct {
        const char *flag;
        void *part;
        size_t size;
    } parts[] = {
        {"--same-model", PART(cards->same_model)},
        {"--nvlink", PART(cards->nvlink)},
        {"--pin", PART(cards->pins)},
        {"--model", PART(cards->models)},
        {"--where", PART(cards->constraint_count)},
        {"--mig", PART(cards->mig_profile)},
        {"--vendor", PART(cards->vendor)},
        {"--compute-mode", PART(trial->request->mode)},
        {"--compute-share", PART(cards->compute_milli)},
    };
#undef PART
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (starts_without(trial, parts[i].part, parts[i].size)) {
            text_addf(&trial->advice->words, "without %s it would start now", parts[i].flag);
            text_addf(&trial->advice->flags, "--without %s", parts[i].flag + strlen("--"));
            return true;
        }
    }
    return false;
}

static bool try_size(const struct trial *trial, const char *flag, struct size *size)
{
    bool in_gib = size->in_gib;
    size->in_gib = false;
    int64_t mib = greatest_that_starts(trial, &size->mib);
    size->in_gib = in_gib;
    return mib && advise(trial, "", "%s %" PRId64 "M", flag, mib);
}

static bool try_less_of_the_host(const struct trial *trial)
{
    int64_t cpu_milli = greatest_that_starts(trial, &trial->group->cpu_milli);
    int64_t ram_mib = cpu_milli ? 0 : greatest_that_starts(trial, &trial->group->ram_mib);
    if (cpu_milli)
        return advise(trial, "", "--cpus %s", milli_label(cpu_milli).text);
    return ram_mib && advise(trial, "", "--ram %" PRId64 "M", ram_mib);
}

static bool try_fewer_cards(const struct trial *trial)
{
    int *gpus = &trial->group->gpus, asked = *gpus;
    bool result = false;
    while (*gpus > 1 && !result && !trial->group->cards.pins.count) {
        --*gpus;
        result = starts(trial);
    }
    if (result)
        advise(trial, "", "--gpus %d", *gpus);
    *gpus = asked;
    return result;
}

static bool try_part_of_a_card(const struct trial *trial)
{
    struct card_needs *cards = &trial->group->cards;
    if (cards->share.mib)
        return try_size(trial, "--share", &cards->share);
    if (!trial->group->gpus || trial->request->mode == COMPUTE_MODE_EXCLUSIVE_PROCESS)
        return false;
    int asked = cards->memory_milli, step = 50;
    bool result = false;
    for (int milli = (asked ? asked : WHOLE_MILLI) - step; milli >= step && !result;
         milli -= step) {
        cards->memory_milli = milli;
        result = starts(trial);
    }
    if (result)
        advise(trial, "", "--share %s%%", milli_label(cards->memory_milli * 100).text);
    cards->memory_milli = asked;
    return result;
}

static bool try_ignoring_outsiders(const struct trial *trial)
{
    bool asked = trial->request->ignore_outsiders;
    trial->request->ignore_outsiders = true;
    bool result = starts(trial);
    trial->request->ignore_outsiders = asked;
    return result &&
           advise(trial, ", beside processes that gpulot did not start", "--ignore-outsiders");
}

static bool try_priority(struct trial *trial)
{
    const struct queue_entry *reserved = trial->pass->top_job.entry;
    if (!reserved || !queue_entry_before(reserved, &trial->entry) ||
        reserved->preemptible != trial->entry.preemptible ||
        reserved->priority >= trial->bounds.max_priority)
        return false;
    trial->entry.priority = reserved->priority + 1;
    text_addf(&trial->advice->flags, "--priority %d", trial->entry.priority);
    text_addf(&trial->advice->words, "%s would %s, ahead of %s", trial->advice->flags.data,
              starts(trial) ? "let it start now" : "put it first", reserved->name);
    return true;
}

static bool try_preemptible(struct trial *trial)
{
    trial->entry.preemptible = true;
    return starts(trial) &&
           advise(trial, ", and be stopped when its cards are needed", "--preemptible");
}

/* Flags say nothing of a request's later groups. */
static bool try_request(const struct trial *trial)
{
    trial->advice->changes_resources =
        trial->request->group_count == 1 &&
        (try_dropping_a_flag(trial) || try_size(trial, "--vram", &trial->group->cards.vram) ||
         try_less_of_the_host(trial) || try_fewer_cards(trial) || try_ignoring_outsiders(trial) ||
         try_part_of_a_card(trial));
    return trial->advice->changes_resources;
}

bool advice_find(struct advice *advice, const struct sched_pass *pass,
                 const struct queue_entry *entry, struct advice_bounds bounds)
{
    if (queue_entry_throttled(entry)) {
        text_add(&advice->words, "a higher --max-running would let more of its array run");
        text_addf(&advice->flags, "--max-running %d", entry->throttle->running + 1);
        return true;
    }
    AUTO_REQUEST struct request *request = request_copy(entry->request);
    struct trial trial = {pass, *entry, request, &request->groups[0], advice, bounds};
    trial.entry.request = request;
    if (starts(&trial) || outlook_preempts(pass, entry))
        return false;
    return try_time_limit(&trial) || try_request(&trial) || try_priority(&trial) ||
           try_preemptible(&trial);
}
