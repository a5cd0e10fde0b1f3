/* retry: submits ended jobs again, under new ids. */
#include "base/alloc.h"
#include "base/log.h"
#include "base/map.h"
#include "base/output.h"
#include "cli/job_options.h"
#include "cli/verbs.h"
#include "job/id.h"
#include "job/state.h"
#include "request/flags.h"

/* The jobs of one submission that are retried, as one new submission. */
struct batch {
    struct job_id first;
    bool is_whole;
    struct strings members;
    json_t *after; /* its old dependencies; NULL until they have been asked for */
    enum { PENDING, SKIPPED, SUBMITTED, REFUSED } state;
    int64_t new_number; /* 0 in a dry run */
};

struct retry {
    struct session *session;
    const struct arguments *arguments;
    struct batch **batches;
    size_t count;
    struct map by_number;
};

static void retry_clear(struct retry *retry)
{
    for (size_t i = 0; i < retry->count; i++) {
        strings_clear(&retry->batches[i]->members);
        json_decref(retry->batches[i]->after);
    }
    map_clear(&retry->by_number, free);
    free(retry->batches);
}

static struct batch *find_batch(const struct retry *retry, int64_t number)
{
    return map_get(&retry->by_number, job_id_label(job_id_whole(number)).text);
}

static void add_job(struct retry *retry, struct job_id id)
{
    struct batch *batch = find_batch(retry, id.number);
    if (!batch) {
        batch = *ARRAY_PUSH(retry->batches, retry->count) =
            xmemdup(&(struct batch){.first = id}, sizeof *batch);
        map_put(&retry->by_number, job_id_label(job_id_whole(id.number)).text, batch);
    }
    batch->is_whole = batch->is_whole || id.index == NO_INDEX;
    if (id.index != NO_INDEX)
        strings_addf(&batch->members, "%d", id.index);
}

static void note_failure(json_t *job, void *retry)
{
    if (job_state_failed(job_state_of(job)) && !json_get_bool(job, "foreground"))
        add_job(retry, job_id_whole(job_id_of_key(job, "id").number));
}

static json_t *ask_to_show(const struct retry *retry, struct job_id id)
{
    struct error err;
    return session_ask(retry->session, json_pack("{ss so}", "op", "show", "id", job_id_to_json(id)),
                       &err);
}

/* The first of the other batches that this one waited for and that is in this state, or NULL. */
static const struct batch *find_awaited(const struct retry *retry, const struct batch *batch,
                                        unsigned state)
{
    for (size_t i = 0; i < json_array_size(batch->after); i++) {
        const struct batch *other =
            find_batch(retry, job_id_of_key(json_array_get(batch->after, i), "id").number);
        if (other && other != batch && other->state == state)
            return other;
    }
    return NULL;
}

/* It waits for the retries of the jobs that it waited for before. */
static void add_dependencies(const struct retry *retry, const struct batch *batch, json_t *body)
{
    for (size_t i = 0; i < json_array_size(batch->after); i++) {
        const json_t *dependency = json_array_get(batch->after, i);
        struct job_id id = job_id_of_key(dependency, "id");
        const struct batch *other = find_batch(retry, id.number);
        id.number = other ? other->new_number : 0;
        AUTO_JSON json_t *member =
            id.number && id.index != NO_INDEX ? ask_to_show(retry, id) : NULL;
        if (!id.number || (id.index != NO_INDEX && !member))
            continue;
        if (!json_object_get(body, "after"))
            json_object_set_new(body, "after", json_array());
        json_array_append_new(
            json_object_get(body, "after"),
            json_pack("[Oo]", json_object_get(dependency, "kind"), job_id_to_json(id)));
    }
}

static void add_selection(struct batch *batch, json_t *body)
{
    bool is_several = !batch->is_whole && batch->members.count > 1;
    json_object_set_new(body, "id",
                        job_id_to_json(batch->is_whole || is_several
                                           ? job_id_whole(batch->first.number)
                                           : batch->first));
    if (!is_several)
        return;
    strings_sort(&batch->members);
    AUTO_TEXT struct text members = {0};
    for (size_t i = 0; i < batch->members.count; i++) {
        if (!i || !string_equal(batch->members.items[i], batch->members.items[i - 1]))
            text_addf(&members, "%s%s", i ? "," : "", batch->members.items[i]);
    }
    json_object_set_new(body, "members", json_string(members.data));
    body_needs_steering(body);
}

static json_t *retry_body(const struct arguments *arguments, struct error *err)
{
    json_t *body = job_body("retry", arguments, err), *flags = body ? json_array() : NULL;
    for (size_t i = 0; body && i < arguments->request_count; i++)
        json_array_append_new(flags, json_pack("[so]", arguments->request[i].name,
                                               json_from_bytes(arguments->request[i].value)));
    if (body)
        json_object_update_new(body, json_pack("{so sb}", "flags", flags, "failed",
                                               option_given(arguments, "failed")));
    return body;
}

static void print_dry_retry(const struct retry *retry, const struct batch *batch, json_t *reply)
{
    const struct batch *awaited = find_awaited(retry, batch, SUBMITTED);
    if (awaited)
        json_object_update_new(reply, json_pack("{sb s[] so}", "starts_now", 0, "gpus", "reason",
                                                json_sprintf("it follows the retry of job %lld",
                                                             (long long)awaited->first.number)));
    AUTO_STRINGS struct strings ids = {0};
    json_to_strings(json_object_get(reply, "retry_of"), &ids);
    AUTO_FREE char *list = strings_join(&ids, ", ");
    if (ids.count && !option_given(retry->arguments, "json"))
        print_line("A retry of job%s %s (%s):", plural((int64_t)ids.count), list,
                   cell_of(reply, "name").text);
    print_dry_run(reply, retry->arguments);
}

static void submit_batch(const struct retry *retry, struct batch *batch)
{
    const struct batch *refused = find_awaited(retry, batch, REFUSED);
    batch->state = REFUSED;
    if (refused) {
        log_notice("job %s is not retried, since it follows job %s",
                   job_id_label(batch->first).text, job_id_label(refused->first).text);
        return;
    }
    struct error err;
    json_t *body = retry_body(retry->arguments, &err);
    add_selection(batch, body);
    add_dependencies(retry, batch, body);
    AUTO_JSON json_t *reply = session_ask(retry->session, body, &err);
    if (!reply) {
        log_notice("%s", err.text);
        return;
    }
    batch->state = json_object_size(reply) ? SUBMITTED : SKIPPED;
    batch->new_number = job_id_of_key(reply, "id").number;
    if (batch->state == SUBMITTED && option_given(retry->arguments, "dry-run"))
        print_dry_retry(retry, batch, reply);
    else if (batch->state == SUBMITTED)
        print_submission(reply, retry->arguments);
}

/* Submits those that wait for no other batch, or with `all` every one. Returns how many. */
static size_t submit_ready(const struct retry *retry, bool all)
{
    size_t done = 0;
    for (size_t i = 0; i < retry->count; i++) {
        struct batch *batch = retry->batches[i];
        AUTO_JSON json_t *job =
            retry->count > 1 && !batch->after ? ask_to_show(retry, batch->first) : NULL;
        if (job)
            batch->after = json_incref(json_object_get(job, "after"));
        if (batch->state != PENDING || (!all && find_awaited(retry, batch, PENDING)))
            continue;
        submit_batch(retry, batch);
        done++;
    }
    return done;
}

static int perform(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO(retry_clear) struct retry retry = {session, .arguments = arguments};
    AUTO_JSON json_t *trial = retry_body(arguments, err);
    if (!trial)
        return VERB_MISUSED;
    if (!arguments->operand_count && !option_given(arguments, "failed")) {
        error_set(err, ERROR_INVALID, "name a job, or give --failed");
        return VERB_MISUSED;
    }
    int status = 0;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        struct job_id id;
        if (job_id_parse(arguments->operands[i], &id, err) == 0) {
            add_job(&retry, id);
            continue;
        }
        log_notice("%s", err->text);
        status = 1;
    }
    if (!arguments->operand_count &&
        session_each_job(session, json_pack("{sb sb}", "unsuccessful", 1, "mine", 1), note_failure,
                         &retry, err) < 0)
        return -1;
    if (!arguments->operand_count && !retry.count)
        log_notice("no failed job is left to retry");

    while (submit_ready(&retry, false))
        ;
    submit_ready(&retry, true);
    for (size_t i = 0; i < retry.count; i++)
        status = status || retry.batches[i]->state == REFUSED;
    return status;
}

static const struct flag_rule retry_options[] = {
    {"failed", NULL, "only those that failed, timed out or were lost"},
    {0},
};

const struct verb verb_retry = {
    .name = "retry",
    .synopsis = "[--failed] [REQUEST] [ID...]",
    .summary = "submit ended jobs again under new ids, with any flags changed",
    .details = "With --failed it takes each job once only, and with no ID all such jobs of yours.\n"
               "Jobs that are retried together keep their order, and an array stays one array.\n",
    .examples = "  gpulot retry 12 --vram 80G\n"
                "  gpulot retry --failed\n",
    .syntax = {{retry_options, background_options, job_options, new_job_options},
               .request_flags = request_flag_at,
               .max_operands = SIZE_MAX},
    .perform = perform,
};
