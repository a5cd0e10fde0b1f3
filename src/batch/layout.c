#include "batch/layout.h"

#include "base/alloc.h"
#include "base/text.h"

/* A host, and the tasks assigned to it. */
struct bin {
    const struct batch_host *host;
    bool first;
    int tasks[REQUEST_MAX_GROUPS]; /* by group */
    int groups;                    /* how many of those have any */
    int64_t cpu_milli, ram_mib, gpus;
    bool claimed; /* by a group whose hosts are distinct */
    bool filled;  /* its spare CPUs have gone to a group */
};

struct table {
    const struct request *request;
    const struct batch_resources *resources; /* with a chunk for each of the groups */
    struct bin *bins;                        /* the best first */
    size_t count;
};

static bool packs_several(const struct batch_resources *resources)
{
    return resources->arrangement == TASKS_ON_ONE_HOST && resources->chunk_count > 1;
}

bool batch_needs_layout(const struct batch_resources *resources)
{
    return resources->whole.cpus || resources->whole.ram || packs_several(resources);
}

/* Hosts in service come first, then idle ones, then small ones. */
static int compare_bins(const void *a, const void *b)
{
    const struct bin *bins[] = {a, b};
    int64_t keys[2][4];
    for (size_t i = 0; i < 2; i++) {
        const json_t *node = bins[i]->host->node;
        keys[i][0] = !bins[i]->first;
        keys[i][1] = !string_equal(json_get_string(node, "state", ""), "up");
        keys[i][2] = json_get_integer(node, "running", 0);
        keys[i][3] = bins[i]->host->cpu_milli;
    }
    for (size_t i = 0; i < ARRAY_LEN(keys[0]); i++) {
        if (keys[0][i] != keys[1][i])
            return keys[0][i] < keys[1][i] ? -1 : 1;
    }
    return strcmp(bins[0]->host->name, bins[1]->host->name);
}

static bool allows(const struct task_group *group, const struct batch_host *host)
{
    return !group->hosts.count || strings_contain(&group->hosts, host->name);
}

static int64_t cards_for(const struct table *table, const struct task_group *group,
                         const struct batch_host *host, bool or_later)
{
    return batch_host_count_cards(host, &table->resources->chunks[group - table->request->groups],
                                  &group->cards.models, or_later);
}

static int64_t times_in(int64_t total, int64_t used, int64_t each)
{
    return total == UNKNOWN || each <= 0 ? REQUEST_MAX_TASKS : MAX(total - used, 0) / each;
}

/* How many more of the group's tasks the host has room for, when it is empty of other jobs. */
static int room_for(const struct table *table, const struct bin *bin,
                    const struct task_group *group)
{
    bool distinct = group->arrangement == TASKS_ON_DISTINCT_HOSTS;
    if (!allows(group, bin->host) || (distinct && bin->claimed))
        return 0;
    const json_t *node = bin->host->node;
    const int64_t bounds[] = {
        times_in(bin->host->cpu_milli, bin->cpu_milli, group->cpu_milli),
        times_in(json_get_integer(node, "ram_mib", UNKNOWN), bin->ram_mib, group->ram_mib),
        times_in(batch_host_count_cards(bin->host, NULL, &(struct strings){0}, true), bin->gpus,
                 group->gpus),
        times_in(cards_for(table, group, bin->host, true), 0, group->gpus),
    };
    int64_t room = distinct ? 1 : group->count;
    for (size_t i = 0; i < ARRAY_LEN(bounds); i++)
        room = MIN(room, bounds[i]);
    return group->arrangement == TASKS_ON_ONE_HOST && room < group->count ? 0 : (int)room;
}

static bool deal_group(const struct table *table, size_t place, struct bin *bins, size_t count)
{
    const struct task_group *group = &table->request->groups[place];
    int left = group->count;
    for (struct bin *bin = bins; bin < bins + count && left; bin++) {
        int room = room_for(table, bin, group), tasks = MIN(room, left);
        bin->tasks[place] = tasks;
        bin->groups += tasks > 0;
        bin->cpu_milli += tasks * group->cpu_milli;
        bin->ram_mib += tasks * group->ram_mib;
        bin->gpus += (int64_t)tasks * group->gpus;
        bin->claimed = bin->claimed || (tasks && group->arrangement == TASKS_ON_DISTINCT_HOSTS);
        left -= tasks;
    }
    return !left;
}

/* The group with the fewest hosts to choose from goes first. */
static bool deal(const struct table *table, struct bin *bins, size_t count)
{
    const struct request *request = table->request;
    size_t choices[REQUEST_MAX_GROUPS] = {0};
    for (size_t i = 0; i < request->group_count; i++) {
        for (size_t j = 0; j < count; j++)
            choices[i] += room_for(table, &bins[j], &request->groups[i]) > 0;
    }
    for (size_t fewest = 0; fewest <= count; fewest++) {
        for (size_t i = 0; i < request->group_count; i++) {
            if (choices[i] == fewest && !deal_group(table, i, bins, count))
                return false;
        }
    }
    return true;
}

static bool deal_to_one(struct table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        struct bin bin = table->bins[i];
        if (deal(table, &bin, 1)) {
            table->bins[i] = bin;
            return true;
        }
    }
    return false;
}

static int64_t ram_of(const struct batch_host *host)
{
    return json_get_integer(host->node, "ram_mib", UNKNOWN);
}

/* Whether the job would have all that it takes whole of `other`, if it asked for that of `host`. */
static bool is_like(const struct table *table, const struct task_group *group,
                    const struct batch_host *host, const struct batch_host *other)
{
    return other->cpu_milli == host->cpu_milli &&
           (!table->resources->whole.ram || ram_of(other) >= ram_of(host)) &&
           (!table->resources->whole.gpus ||
            cards_for(table, group, other, false) == cards_for(table, group, host, false));
}

/* Gives `lot`, which is of `group`, what the job's `used` leaves of the host. */
static void take_spare(const struct table *table, const struct task_group *group,
                       const struct bin *used, struct task_group *lot)
{
    const struct batch_host *host = used->host;
    struct batch_whole whole = table->resources->whole;
    if (whole.cpus)
        lot->cpu_milli += MAX(host->cpu_milli - used->cpu_milli, 0) / lot->count;
    if (whole.gpus)
        lot->gpus +=
            (int)(MAX(MIN(cards_for(table, group, host, false), NODE_MAX_GPUS) - used->gpus, 0) /
                  lot->count);
    if (whole.ram)
        lot->ram_mib += MAX(ram_of(host) - used->ram_mib, 0) / lot->count;
}

/* Tasks that fill a host alone can use any host of that size. Groups that share a host name it. */
static void name_hosts(const struct table *table, const struct bin *bin,
                       const struct task_group *group, struct strings *hosts)
{
    for (const struct bin *other = table->bins; other < table->bins + table->count; other++) {
        if (other == bin || (bin->groups == 1 && allows(group, other->host) &&
                             is_like(table, group, bin->host, other->host)))
            strings_add(hosts, other->host->name);
    }
}

/* Adds the group's tasks in this bin. `last` is the bin where the group's tasks were last added. */
static void add_lot(const struct table *table, size_t place, struct bin *bin,
                    const struct bin *last, struct request *laid)
{
    const struct task_group *group = &table->request->groups[place];
    int tasks = bin->tasks[place];
    if (last && tasks == 1 && last->tasks[place] == 1 && bin->groups == 1 && last->groups == 1 &&
        is_like(table, group, last->host, bin->host)) {
        laid->groups[laid->group_count - 1].count++;
        return;
    }
    struct task_group *lot = request_add_group(laid);
    *lot = (struct task_group){
        .count = tasks,
        .arrangement = tasks > 1 ? TASKS_ON_ONE_HOST : group->arrangement,
        .continues = last != NULL,
        .gpus = group->gpus,
        .cpu_milli = group->cpu_milli,
        .ram_mib = group->ram_mib,
    };
    card_needs_copy(&lot->cards, &group->cards);
    name_hosts(table, bin, group, &lot->hosts);
    if (!bin->filled)
        take_spare(table, group, bin, lot);
    bin->filled = true;
}

static struct request *request_of(const struct table *table)
{
    const struct request *request = table->request;
    struct request *laid = xcalloc(1, sizeof *laid);
    *laid = (struct request){.mode = request->mode,
                             .max_tenants = request->max_tenants,
                             .time_limit_s = request->time_limit_s};
    for (size_t i = 0; i < request->group_count; i++) {
        const struct bin *last = NULL;
        for (struct bin *bin = table->bins; bin < table->bins + table->count; bin++) {
            if (!bin->tasks[i])
                continue;
            add_lot(table, i, bin, last, laid);
            last = bin;
        }
    }
    return laid;
}

/* With no choice to make, the daemon is left to say why a job does not fit. */
static struct request *lay_out_on_one(const struct batch_host *host,
                                      const struct batch_resources *resources,
                                      const struct request *request)
{
    struct request *laid = request_copy(request);
    struct batch_totals totals = batch_resources_totals(resources);
    const struct bin used = {host, .cpu_milli = totals.cpus * 1000, .ram_mib = totals.ram_mib,
                             .gpus = totals.gpus};
    take_spare(&(struct table){request, .resources = resources}, request->groups, &used,
               laid->groups);
    return laid;
}

struct request *batch_lay_out(const struct batch_hosts *hosts,
                              const struct batch_resources *resources,
                              const struct request *request, bool begins_here,
                              struct batch_diagnostics *diags)
{
    if (!hosts->clustered)
        return lay_out_on_one(hosts->items, resources, request);
    AUTO_FREE struct bin *bins = xcalloc(hosts->count, sizeof *bins);
    for (size_t i = 0; i < hosts->count; i++) {
        bins[i].host = &hosts->items[i];
        bins[i].first = begins_here && string_equal(hosts->items[i].name, hosts->own);
    }
    qsort(bins, hosts->count, sizeof *bins, compare_bins);
    struct table table = {request, resources, bins, hosts->count};
    bool packs = resources->arrangement == TASKS_ON_ONE_HOST;
    if (!(packs ? deal_to_one(&table) : deal(&table, bins, hosts->count))) {
        batch_refuse(diags, resources->line,
                     "%s the CPUs, memory and cards for all of this job's tasks; see %s",
                     packs ? "no one host has" : "the hosts do not have", hosts->listing);
        return NULL;
    }
    AUTO_REQUEST struct request *laid = request_of(&table);
    if (laid->group_count <= REQUEST_MAX_GROUPS)
        return TAKE(laid);
    batch_refuse(
        diags, resources->line,
        "whole hosts would split the job into more than %d parts; ask for them with nodes=",
        REQUEST_MAX_GROUPS);
    return NULL;
}
