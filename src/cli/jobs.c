/* jobs, and the table of jobs that status has too. */
#include "cli/jobs.h"

#include <unistd.h>

#include "api/csv.h"
#include "api/job_text.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/output.h"
#include "base/table.h"
#include "base/width.h"
#include "cli/select.h"
#include "job/id.h"
#include "job/state.h"

#define NAME_WIDTH 32
#define CUT_LEAST 8
#define ROWS_AT_ONCE 2000

const struct flag_rule json_option[] = {
    {"json", NULL, "report as JSON"},
    {0},
};

bool job_is_clusters(const json_t *job)
{
    struct job_id id;
    return job_id_parse(json_get_string(job, "id", ""), &id, NULL) == 0 &&
           id.number >= CLUSTER_FIRST_NUMBER;
}

char *job_describe_cards(const json_t *job, bool in_full)
{
    struct text text = {0};
    const json_t *gpus = json_object_get(job, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        const json_t *last_host = json_object_get(json_array_get(gpus, i - 1), "host");
        bool new_host =
            job_is_clusters(job) && !json_equal(json_object_get(gpu, "host"), last_host);
        text_separate(&text, in_full ? ", " : new_host ? " " : ",");
        if (new_host)
            text_addf(&text, "%s:", cell_of(gpu, "host").text);
        text_add(&text, cell_of(gpu, "index").text);
        if (in_full)
            text_addf(&text, " %s", cell_of(gpu, "uuid").text);
        if (json_is_integer(json_object_get(gpu, "share_mib")))
            text_addf(&text, " (%s MiB)", cell_of(gpu, "share_mib").text);
    }
    text_add(&text, text.length ? "" : "-");
    return text_take(&text);
}

static struct label time_run(const json_t *job)
{
    int64_t started_ms = time_of(job, "started_at"), ended_ms = time_of(job, "ended_at");
    if (started_ms == UNKNOWN)
        return (struct label){"-"};
    return age_label(((ended_ms == UNKNOWN ? clock_wall_ms() : ended_ms) - started_ms) / 1000);
}

struct listing {
    struct table table;
    bool with_users, for_terminal;
    size_t count;
};

static struct listing listing_begin(bool with_users)
{
    static const char *const in_pipe[] = {"ID", "STATE", "GPUS", "TIME", "NAME", "USER", "REASON"};
    static const char *const on_terminal[] = {"ID",   "USER", "STATE", "#GPU",
                                              "TIME", "NAME", "DETAIL"};
    struct listing listing = {.table.columns = ARRAY_LEN(in_pipe) - !with_users,
                              .table.cut_least = CUT_LEAST,
                              .with_users = with_users,
                              .for_terminal = isatty(STDOUT_FILENO)};
    const char *const *heading = listing.for_terminal ? on_terminal : in_pipe;
    for (size_t i = 0; i < ARRAY_LEN(in_pipe); i++) {
        if (with_users || !string_equal(heading[i], "USER"))
            table_add(&listing.table, "%s", heading[i]);
    }
    return listing;
}

/* Programs read these columns, so what is new goes into the last. */
static void add_pipe_row(struct listing *listing, const json_t *job)
{
    struct table *table = &listing->table;
    AUTO_FREE char *cards = job_describe_cards(job, false);
    char name[NAME_WIDTH + 1];
    STRING_COPY(name, cell_of(job, "name").text);
    AUTO_TEXT struct text reason = {0};
    job_add_parameters(job, &reason);
    if (json_get_string(job, "reason", NULL))
        text_addf(&reason, "%s%s", reason.length ? "; " : "", cell_of(job, "reason").text);
    if (*estimate_label(job).text)
        text_addf(&reason, "%s%s", reason.length ? "; " : "", estimate_label(job).text);
    table_add(table, "%s", cell_of(job, "id").text);
    table_add(table, "%s", cell_of(job, "state").text);
    table_add(table, "%s", cards);
    table_add(table, "%s", time_run(job).text);
    table_add(table, "%s", name);
    if (listing->with_users)
        table_add(table, "%s", cell_of(job, "user").text);
    table_add(table, "%s", text_get(&reason));
}

static void add_cut(struct table *table, const char *cell, size_t width)
{
    AUTO_TEXT struct text shown = {0}, cut = {0};
    text_add_printable(&shown, cell);
    text_add_cut(&cut, text_get(&shown), MAX(width, CUT_LEAST));
    table_add(table, "%s", text_get(&cut));
}

static void add_terminal_row(struct listing *listing, const json_t *job)
{
    struct table *table = &listing->table;
    size_t columns = terminal_size().columns;
    AUTO_TEXT struct text detail = {0};
    job_add_detail(job, &detail);
    AUTO_FREE char *cards = job_describe_cards(job, false);
    if (json_array_size(json_object_get(job, "gpus")) &&
        json_is_null(json_object_get(job, "ended_at")))
        text_addf(&detail, "%son %s%s", detail.length ? "; " : "",
                  job_is_clusters(job) ? "" : "GPU ", cards);
    table_add(table, "%s", cell_of(job, "id").text);
    if (listing->with_users)
        add_cut(table, cell_of(job, "user").text, columns / 10);
    table_add(table, "%s", cell_of(job, "state").text);
    table_add(table, "%s", cell_of(job, "gpu_count").text);
    table_add(table, "%s", time_run(job).text);
    add_cut(table, cell_of(job, "name").text, MIN(columns / 6, NAME_WIDTH));
    table_add(table, "%s", text_get(&detail));
}

static void list_job(json_t *job, void *context)
{
    struct listing *listing = context;
    (listing->for_terminal ? add_terminal_row : add_pipe_row)(listing, job);
    if (++listing->count % ROWS_AT_ONCE == 0)
        table_print_part(&listing->table);
}

void jobs_print(const json_t *jobs, bool with_users)
{
    struct listing listing = listing_begin(with_users);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        list_job(json_array_get(jobs, i), &listing);
    table_print(&listing.table);
}

static void list_job_as_json(json_t *job, void *count)
{
    print_json_item("jobs", (*(size_t *)count)++, job);
}

/* The rows of a listing on a terminal, until they can be put in order. */
struct rows {
    bool folds;
    struct row {
        struct job_id id; /* of the whole array, if the row stands for one */
        bool is_array;
        enum { ENDED, ACTIVE, WAITING } part;
        size_t place; /* of its submission in the queue's order */
        struct strings cells;
    } * items;
    size_t count;
    struct listing *listing;
};

static void rows_clear(struct rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        strings_clear(&rows->items[i].cells);
    free(rows->items);
}

static void fill_row(const struct rows *rows, struct row *row, const json_t *job)
{
    struct listing own = {.with_users = rows->listing->with_users};
    add_terminal_row(&own, job);
    row->cells = own.table.cells;
    enum job_state state = job_state_of(job);
    row->part = job_state_ended(state) ? ENDED : job_state_active(state) ? ACTIVE : WAITING;
}

static void collect_job(json_t *job, void *context)
{
    struct rows *rows = context;
    struct job_id id = job_id_of_key(job, "id");
    bool folds = rows->folds && id.index != NO_INDEX;
    if (folds && rows->count && rows->items[rows->count - 1].id.number == id.number)
        return;
    struct row *row = ARRAY_PUSH(rows->items, rows->count);
    *row = (struct row){folds ? job_id_whole(id.number) : id, .is_array = folds};
    if (!folds)
        fill_row(rows, row, job);
}

static int compare_rows(const void *a, const void *b)
{
    const struct row *first = a, *second = b;
    if (first->part != second->part)
        return first->part < second->part ? -1 : 1;
    if (first->part != ENDED && first->place != second->place)
        return first->place < second->place ? -1 : 1;
    return job_id_compare(first->id, second->id);
}

/* A daemon that is too old to give the order leaves the rows in order of id. */
static void sort_rows(struct session *session, struct rows *rows)
{
    struct error err;
    AUTO_JSON json_t *reply = session_ask(session, json_pack("{ss}", "op", "order"), &err);
    const json_t *numbers = json_object_get(reply, "numbers");
    size_t count = json_array_size(numbers);
    AUTO_FREE char *places = xcalloc(count + 1, 1);
    struct map by_number = {0};
    for (size_t i = 0; i < count; i++)
        map_put(&by_number,
                job_id_label(job_id_whole(json_integer_value(json_array_get(numbers, i)))).text,
                places + i);
    for (struct row *row = rows->items; row < rows->items + rows->count; row++) {
        const char *place = map_get(&by_number, job_id_label(job_id_whole(row->id.number)).text);
        row->place = place ? (size_t)(place - places) : count;
    }
    map_clear(&by_number, NULL);
    qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
}

/* Takes over `filter`. */
static int list_on_terminal(struct session *session, json_t *filter, bool folds,
                            struct listing *listing, struct error *err)
{
    AUTO(rows_clear) struct rows rows = {folds, .listing = listing};
    json_object_set_new(filter, "first_members", json_boolean(folds));
    if (session_each_job(session, filter, collect_job, &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++) {
        struct row *row = &rows.items[i];
        AUTO_JSON json_t *array =
            row->is_array
                ? session_ask(session,
                              json_pack("{ss so}", "op", "show", "id", job_id_to_json(row->id)),
                              err)
                : NULL;
        if (array)
            fill_row(&rows, row, array);
        else if (row->is_array && err->kind != ERROR_NOT_FOUND)
            return -1;
    }
    if (rows.count)
        sort_rows(session, &rows);
    for (size_t i = 0; i < rows.count; i++)
        strings_add_all(&listing->table.cells, &rows.items[i].cells);
    return 0;
}

static void list_job_as_csv(json_t *job, void *context)
{
    (void)context;
    csv_print_history_row(job);
}

static int jobs(struct session *session, const struct arguments *arguments, struct error *err)
{
    const char *id = arguments->operands[0];
    bool as_csv = option_given(arguments, "csv");
    if (as_csv && option_given(arguments, "json")) {
        error_set(err, ERROR_INVALID, "give --json or --csv, not both");
        return VERB_MISUSED;
    }
    AUTO_JSON json_t *filter = selectors_jobs_request(arguments, id, err);
    if (!filter)
        return VERB_MISUSED;
    AUTO_JSON json_t *known =
        id ? session_ask(session, json_pack("{ss so}", "op", "show", "id", json_from_bytes(id)),
                         err)
           : NULL;
    if (id && !known)
        return -1;
    if (as_csv) {
        json_object_set_new(filter, "all", json_true());
        csv_print_history_heading();
        return session_each_job(session, TAKE(filter), list_job_as_csv, NULL, err);
    }
    if (option_given(arguments, "json")) {
        size_t count = 0;
        if (session_each_job(session, TAKE(filter), list_job_as_json, &count, err) < 0)
            return -1;
        print_json_items_end("jobs", count);
        return 0;
    }
    struct listing listing = listing_begin(session->instance.system);
    bool folds = !id && !option_given(arguments, "state");
    int result = listing.for_terminal
                     ? list_on_terminal(session, TAKE(filter), folds, &listing, err)
                     : session_each_job(session, TAKE(filter), list_job, &listing, err);
    if (result < 0)
        strings_clear(&listing.table.cells);
    table_print(&listing.table);
    return result;
}

static const struct flag_rule jobs_options[] = {
    {"all", NULL, "ended jobs too; also -a"},
    {"mine", NULL, "only your own"},
    {"csv", NULL, "those that have run, as 'gpulot replay --jobs' reads them"},
    {0},
};

const struct verb verb_jobs = {
    .name = "jobs",
    .synopsis = "[--all] [--mine] [SELECTOR...] [--csv | --json] [ID]",
    .summary = "list the jobs that have not ended, or with --all every job",
    .details = "On a terminal, running jobs come first, and then waiting ones in the order of\n"
               "the queue. An array is one row; its ID, or --state, lists its members. In a pipe\n"
               "there is a row for each job, in order of id.\n",
    .examples = "  gpulot jobs --all --mine\n"
                "  gpulot jobs --state failed 14\n",
    .syntax = {.options = {jobs_options, selector_options, json_option}, .max_operands = 1},
    .perform = jobs,
};
