#include "slurm/selection.h"

#include "base/account.h"
#include "base/alloc.h"
#include "base/map.h"
#include "batch/reports.h"
#include "slurm/hostlist.h"

void slurm_selection_clear(struct slurm_selection *selection)
{
    struct strings *const lists[] = {
        &selection->users,    &selection->states, &selection->partitions, &selection->names,
        &selection->accounts, &selection->qos,    &selection->nodes,      &selection->reservations};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        strings_clear(lists[i]);
    slurm_ids_clear(&selection->ids);
}

static int add_item(struct slurm_selection *selection, int letter, const char *item,
                    struct error *err)
{
    int64_t uid = letter == 'u' && batch_is_number(item) ? account_uid(item) : UNKNOWN;
    if (letter == 'u') {
        strings_add(&selection->users, uid == UNKNOWN ? item : account_label((uid_t)uid).text);
    } else if (letter == 't') {
        const char *state = strcasecmp(item, "all") == 0 ? "all" : slurm_state_find(item);
        if (!state)
            return error_set(err, ERROR_INVALID, "Invalid job state specified: %.80s", item);
        strings_add(&selection->states, state);
    } else {
        strings_add(letter == 'p'   ? &selection->partitions
                    : letter == 'n' ? &selection->names
                    : letter == 'A' ? &selection->accounts
                    : letter == 'q' ? &selection->qos
                                    : &selection->reservations,
                    item);
    }
    return 0;
}

int slurm_selection_add(struct slurm_selection *selection, int letter, const char *list,
                        struct error *err)
{
    /* An empty list, as from a variable that is not set, must not come to mean every job. */
    if (!list[strspn(list, ", ")])
        return error_set(err, ERROR_INVALID, "a list of jobs, users or the like is empty");
    if (letter == 'j')
        return slurm_ids_parse(&selection->ids, list, err);
    if (letter == 'w')
        return slurm_hostlist_expand(list, &selection->nodes, err);
    AUTO_STRINGS struct strings items = {0};
    strings_split(&items, list, ',');
    for (size_t i = 0; i < items.count; i++) {
        if (*items.items[i] && add_item(selection, letter, items.items[i], err) < 0)
            return -1;
    }
    return 0;
}

/* The state of one listing. Members that have not started are kept until their array's end. */
struct walk {
    const struct slurm_selection *selection;
    const struct batch_client *client;
    slurm_row_visitor *visit;
    void *context;
    struct map wanted; /* the ids, if there are any */
    int64_t number, running;
    json_t *first; /* the report of the array's first member */
    bool members_differ;
    struct kept_members {
        json_t *report;
        int *indexes;
        size_t count;
    } kept[JOB_STATE_COUNT];
};

static bool lets_through(const struct strings *list, const json_t *row, const char *key)
{
    AUTO_FREE char *value = list->count ? json_get_bytes(row, key) : NULL;
    return !list->count || (value && strings_contain(list, value));
}

static bool is_on_node(const struct strings *nodes, const json_t *row)
{
    AUTO_STRINGS struct strings own = {0};
    if (nodes->count)
        IGNORE(slurm_hostlist_expand(json_get_string(row, "nodelist", ""), &own, NULL));
    for (size_t i = 0; i < own.count; i++) {
        if (strings_contain(nodes, own.items[i]))
            return true;
    }
    return !nodes->count;
}

static void offer(const struct walk *walk, const struct slurm_jobs *jobs)
{
    const struct slurm_selection *selection = walk->selection;
    AUTO_JSON json_t *row = slurm_job_row(walk->client, jobs);
    if (lets_through(&selection->partitions, row, "partition") &&
        lets_through(&selection->accounts, row, "account") &&
        lets_through(&selection->qos, row, "qos") &&
        lets_through(&selection->reservations, row, "reservation") &&
        is_on_node(&selection->nodes, row))
        walk->visit(row, jobs, walk->context);
}

static void flush(struct walk *walk)
{
    for (struct kept_members *kept = walk->kept; kept < walk->kept + JOB_STATE_COUNT; kept++) {
        if (kept->count)
            offer(walk, &(struct slurm_jobs){kept->report, kept->indexes, kept->count,
                                             walk->running, walk->members_differ});
        json_decref(kept->report);
        free(kept->indexes);
        *kept = (struct kept_members){0};
    }
    json_decref(TAKE(walk->first));
    walk->running = 0;
    walk->members_differ = false;
}

static bool is_wanted(const struct walk *walk, const json_t *report, struct job_id id)
{
    const struct slurm_selection *selection = walk->selection;
    const struct strings *states = &selection->states;
    return (!walk->wanted.count || map_get(&walk->wanted, job_id_label(id).text) ||
            map_get(&walk->wanted, job_id_label(job_id_whole(id.number)).text)) &&
           (selection->with_ended || !job_state_ended(job_state_of(report))) &&
           (!states->count || strings_contain(states, "all") ||
            strings_contain(states, slurm_job_state(report))) &&
           lets_through(&selection->users, report, "user") &&
           lets_through(&selection->names, report, "name");
}

/* 'scontrol update' can change these for one member. */
static bool has_same_terms(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"project", "reservation"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (!string_equal(json_get_string(a, keys[i], ""), json_get_string(b, keys[i], "")))
            return false;
    }
    return true;
}

static void take_report(json_t *report, void *context)
{
    struct walk *walk = context;
    struct job_id id = job_id_of_key(report, "id");
    enum job_state state = job_state_of(report);
    if (id.number != walk->number)
        flush(walk);
    walk->number = id.number;
    walk->running += job_state_active(state);
    walk->first = walk->first ? walk->first : json_incref(report);
    bool differs = !has_same_terms(walk->first, report);
    walk->members_differ =
        walk->members_differ || differs || !lets_through(&walk->selection->names, report, "name");
    if (state == JOB_STATE_COUNT || !is_wanted(walk, report, id))
        return;
    /* Slurm gives a member a record of its own once it has started, or has been named. */
    bool is_apart = id.index == NO_INDEX || walk->selection->each_member || differs ||
                    json_array_size(json_object_get(report, "attempts")) ||
                    map_get(&walk->wanted, job_id_label(id).text);
    struct kept_members *kept = &walk->kept[state];
    if (is_apart) {
        offer(walk, &(struct slurm_jobs){report, .running = walk->running});
        return;
    }
    kept->report = kept->report ? kept->report : json_incref(report);
    *ARRAY_PUSH(kept->indexes, kept->count) = id.index;
}

static int compare_ids(const void *a, const void *b)
{
    struct job_id first = ((const struct slurm_id *)a)->job,
                  second = ((const struct slurm_id *)b)->job;
    return job_id_compare(first, second);
}

/* Asks once for each array, however many of its members are named. */
static int visit_ids(struct slurm_selection *selection, struct batch_client *client,
                     struct walk *walk, struct error *err)
{
    struct slurm_id *ids = selection->ids.items;
    size_t count = selection->ids.count;
    qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t i = 0; i < count; i++)
        map_put(&walk->wanted, job_id_label(ids[i].job).text, walk);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && ids[last + 1].job.number == ids[first].job.number)
            last++;
        struct job_id id = last > first ? job_id_whole(ids[first].job.number) : ids[first].job;
        if (batch_reports_of(client, id, take_report, walk, err) == 0)
            continue;
        if (err->kind != ERROR_NOT_FOUND)
            return -1;
        selection->unknown_ids += last - first + 1;
    }
    return 0;
}

int slurm_selection_visit(struct slurm_selection *selection, struct batch_client *client,
                          slurm_row_visitor *visit, void *context, struct error *err)
{
    struct walk walk = {selection, client, visit, .context = context};
    int result = selection->ids.count    ? visit_ids(selection, client, &walk, err)
                 : selection->with_ended ? batch_reports_since(client, selection->ended_since_ms,
                                                               take_report, &walk, err)
                                         : batch_reports_live(client, take_report, &walk, err);
    flush(&walk);
    map_clear(&walk.wanted, NULL);
    return result;
}
