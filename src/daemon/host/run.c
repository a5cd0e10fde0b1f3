#include "daemon/host/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "daemon/member/part.h"
#include "request/grant_json.h"

#define ANCESTORS_MAX 256

struct run *run_new(struct job *job)
{
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        abort();
    struct run *run = xcalloc(1, sizeof *run);
    *run = (struct run){.job = job, .since_ticks = ticks_now()};
    snprintf(run->token, sizeof run->token, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return run;
}

void run_free(struct run *run)
{
    for (size_t i = 0; i < run->claim_count; i++)
        fd_close(&run->claims[i]);
    free(run->claims);
    queue_free(run->inner);
    tree_clear(&run->tree);
    footprint_clear(&run->footprint);
    free(run->stop_reason);
    free(run->failure);
    json_decref(run->span);
    free(run);
}

int run_claim(struct daemon *d, struct run *run, const struct grant *grant, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *part = &grant->gpus[i];
        if (grant_find(grant, part->card_uuid) != part)
            continue; /* another slice of the same card */
        int claim = claim_take(d->claims, part->card_uuid, err);
        if (claim < 0)
            result = error_wrap(err, "%s", part->card_uuid);
        else
            *ARRAY_PUSH(run->claims, run->claim_count) = claim;
    }
    return result;
}

void runs_mend_claims(struct daemon *d)
{
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        bool removed = false;
        for (size_t i = 0; i < run->claim_count; i++)
            removed = removed || claim_was_removed(run->claims[i]);
        if (!removed)
            continue;
        size_t count = run->claim_count;
        AUTO_FREE int *old = TAKE(run->claims);
        run->claim_count = 0;
        IGNORE(run_claim(d, run, &run->job->ticket.grant, NULL));
        while (count)
            fd_close(&old[--count]);
    }
}

json_t *run_to_json(const struct daemon *d, const struct run *run, const struct grant *grant)
{
    json_t *json =
        json_pack("{so ss ss sI sb}", "grant", grant_to_json(grant), "token", run->token, "boot",
                  d->boot, "since_ticks", (json_int_t)run->since_ticks, "confined", run->confined);
    if (run->footprint.count)
        json_object_set_new(json, "footprint", footprint_to_json(&run->footprint));
    if (run->hardware_failure)
        json_object_set_new(json, "hardware_failure", json_true());
    if (run->share_level != SHARE_WARN)
        json_object_set_new(json, "share_level", json_string(share_level_name(run->share_level)));
    if (run->overran)
        json_object_set_new(json, "overran", json_true());
    return json;
}

char *run_to_text(const struct daemon *d, const struct run *run, const struct grant *grant)
{
    AUTO_JSON json_t *json = run_to_json(d, run, grant);
    return json_compact(json);
}

int run_store(struct daemon *d, const struct run *run, const struct progress_row *progress,
              struct error *err)
{
    return run->job->submission->part
               ? part_store(d, run, progress, err)
               : store_update(d->store, &run->job->ticket.id, 1, progress, err);
}

int run_store_again(struct daemon *d, const struct run *run, struct error *err)
{
    AUTO_FREE char *text = run_to_text(d, run, &run->job->ticket.grant);
    struct progress_row progress =
        progress_of(run->stop_reason ? JOB_CLEARING : JOB_RUNNING, run->stop_reason);
    progress.started_ms = run->job->ticket.started_ms;
    progress.run = text;
    return run_store(d, run, &progress, err);
}

void run_from_json(const struct daemon *d, struct run *run, const json_t *json)
{
    STRING_COPY(run->token, json_get_string(json, "token", run->token));
    run->since_ticks = json_get_integer(json, "since_ticks", run->since_ticks);
    run->confined = json_get_bool(json, "confined") && d->cgroups;
    footprint_from_json(&run->footprint, json_object_get(json, "footprint"));
    run->hardware_failure = json_get_bool(json, "hardware_failure");
    IGNORE(share_level_parse(json_get_string(json, "share_level", ""), &run->share_level, NULL));
    run->overran = json_get_bool(json, "overran");
    run->earlier_boot = !string_equal(json_get_string(json, "boot", ""), d->boot);
}

char *run_record_path(const struct daemon *d, const struct run *run)
{
    return xasprintf("%s/runs/%s", d->instance.state_folder, run->token);
}

struct queue *run_inner_queue(struct run *run)
{
    /* One user's alone, so usage never decides its order. */
    if (!run->inner)
        run->inner = queue_new(1);
    return run->inner;
}

const struct grant *run_reachable(const struct job *job)
{
    while (job && job->submission->parent)
        job = job->submission->parent;
    return job && job->run->confined ? &job->ticket.grant : NULL;
}

struct run *run_of_tokens(const struct daemon *d, const char *tokens)
{
    struct run *run, *innermost = NULL;
    TAILQ_FOREACH (run, &d->runs, link) {
        if (tokens && strstr(tokens, run->token))
            innermost = run;
    }
    return innermost;
}

/* Of jobs that have begun since the last tick. */
static void learn_supervisors(const struct daemon *d)
{
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        if (run->phase != RUN_WATCHING || run->record.supervisor.pid)
            continue;
        AUTO_FREE char *path = run_record_path(d, run);
        struct record record;
        if (record_read(path, &record, NULL) == 0)
            run->record.supervisor = record.supervisor;
    }
}

struct run *run_of_pid(const struct daemon *d, pid_t pid)
{
    if (TAILQ_EMPTY(&d->runs))
        return NULL;
    learn_supervisors(d);
    /* A process that has cleared its environment still has an ancestor that we know. */
    struct process_status status;
    for (int i = 0; i < ANCESTORS_MAX && pid > 1 && process_read(pid, &status); i++) {
        struct run *run;
        TAILQ_FOREACH (run, &d->runs, link) {
            if (process_equal(run->record.supervisor, status.process))
                return run;
        }
        AUTO_TEXT struct text environment = {0};
        process_environment(pid, &environment);
        if ((run = run_of_tokens(d, environment_get(&environment, TOKEN_VARIABLE))))
            return run;
        pid = status.parent;
    }
    return NULL;
}

bool runs_hold_card(const struct daemon *d, const char *card_uuid)
{
    const struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        if (run->claim_count && grant_find(&run->job->ticket.grant, card_uuid))
            return true;
    }
    return false;
}

void runs_free(struct daemon *d)
{
    for (struct run *run; (run = TAILQ_FIRST(&d->runs));) {
        TAILQ_REMOVE(&d->runs, run, link);
        grant_clear(&run->job->ticket.grant);
        run_free(run);
    }
}
