#include "manager/learning.h"

#include "base/alloc.h"
#include "request/request_json.h"

#define SUBMISSIONS_READ 1000
/* Each run time counts less than the next, so more of one array would add little. */
#define MEMBERS_READ 10

struct job_traits learning_traits(const struct job_spec *spec, const struct request *request,
                                  int64_t submitted_ms)
{
    /* All of a front door's jobs have one command. */
    bool has_command = spec->exec.argv.count && !spec->exec.wants_manifest;
    AUTO_FREE char *command = has_command ? strings_join(&spec->exec.argv, "\n") : NULL;
    return job_traits_make(spec->owner, spec->name, command, request_least_gpu_milli(request),
                           submitted_ms);
}

static bool tells_run_time(enum job_state state)
{
    return state == JOB_DONE || state == JOB_TIMEOUT;
}

void learning_note_end(struct manager *m, const struct job_traits *traits, enum job_state state,
                       int64_t ran_ms)
{
    if (tells_run_time(state))
        runtimes_add_ended(m->queue->runtimes, traits, ran_ms);
}

struct reading {
    struct manager *manager;
    int64_t number, members; /* of the submission that is being read */
};

static int read_row(const struct job_row *row, void *context, struct error *err)
{
    struct reading *reading = context;
    const struct job_status *status = &row->status;
    reading->members = row->id.number == reading->number ? reading->members + 1 : 1;
    reading->number = row->id.number;
    if (reading->members > MEMBERS_READ)
        return error_set(err, ERROR_NONE, "enough of this array");
    if (!tells_run_time(status->state) || status->started_ms == UNKNOWN)
        return 0;
    AUTO_SPEC struct job_spec spec = JOB_SPEC_INIT;
    AUTO_JSON json_t *json = json_loads(row->submission.request, 0, NULL);
    AUTO_REQUEST struct request *request = request_from_json(json, NULL);
    if (!request || job_row_spec(row, &spec, NULL) < 0)
        return 0;
    struct job_traits traits = learning_traits(&spec, request, row->submission.submitted_ms);
    learning_note_end(reading->manager, &traits, status->state,
                      status->ended_ms - status->started_ms);
    return 0;
}

int learning_recover(struct manager *m, struct error *err)
{
    struct job_filter filter = job_filter_all();
    filter.first = job_id_whole(MAX(store_last_number(m->store) - SUBMISSIONS_READ, 0) + 1);
    filter.limit = 10 * MEMBERS_READ;
    for (;;) {
        struct reading reading = {.manager = m};
        if (store_each(m->store, &filter, read_row, &reading, err) < 0 &&
            reading.members <= MEMBERS_READ)
            return -1;
        if (!reading.number)
            return 0;
        manager_keep_alive(m);
        filter.first = job_id_whole(reading.number + 1);
    }
}
