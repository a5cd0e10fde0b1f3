#include "batch/spread.h"

#include "base/alloc.h"

static int64_t sum_up_to(int64_t level, const int64_t *caps, size_t count)
{
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += MIN(caps[i], level);
    return sum;
}

bool batch_deal(int64_t total, const int64_t *caps, size_t count, int64_t *shares)
{
    if (total < (int64_t)count || sum_up_to(1, caps, count) < (int64_t)count ||
        sum_up_to(total, caps, count) < total)
        return false;
    int64_t level = 1;
    for (int64_t high = total; level < high;) {
        int64_t middle = (level + high + 1) / 2;
        if (sum_up_to(middle, caps, count) <= total)
            level = middle;
        else
            high = middle - 1;
    }
    int64_t left = total - sum_up_to(level, caps, count);
    for (size_t i = 0; i < count; i++) {
        bool gets_more = left > 0 && caps[i] > level;
        shares[i] = MIN(caps[i], level) + gets_more;
        left -= gets_more;
    }
    return true;
}

/* One host's part of the job. `gpus` is its part of a total, if the job gives one. */
static struct batch_chunk part_of(const struct batch_demand *demand, int64_t tasks, int64_t gpus)
{
    struct batch_chunk part = {1, .slots = tasks, .threads = UNKNOWN};
    part.gpus =
        MAX(MAX(demand->gpus_per_host, tasks * demand->gpus_per_task), demand->gpus ? gpus : 0);
    part.cpus = (demand->tasks_share_cpus ? 1 : tasks) * MAX(demand->cpus_per_task, 1);
    part.cpus = MAX(MAX(part.cpus, part.gpus * demand->cpus_per_gpu), demand->least_cpus_per_host);
    int64_t of_total_mib = demand->tasks
                               ? (demand->ram_mib * tasks + demand->tasks - 1) / demand->tasks
                               : demand->ram_mib;
    /* No host has this much, and the products stay in range. */
    long double ram_mib = (long double)demand->ram_per_host_mib + (long double)of_total_mib +
                          (long double)demand->ram_per_cpu_mib * part.cpus +
                          (long double)demand->ram_per_gpu_mib * part.gpus;

    part.ram_mib = (int64_t)MIN(ram_mib, (long double)SIZE_MAX_MIB);
    return part;
}

static bool fits(const struct batch_demand *demand, const struct batch_capacity *host,
                 int64_t tasks, int64_t gpus)
{
    struct batch_chunk part = part_of(demand, tasks, gpus);
    return (host->cpus == UNKNOWN || part.cpus <= host->cpus) &&
           (host->gpus == UNKNOWN || part.gpus <= host->gpus) &&
           (host->ram_mib == UNKNOWN || part.ram_mib <= host->ram_mib);
}

/* The most tasks that fit if `tasks` is 0, and otherwise the most cards beside that many. */
static int64_t find_most(const struct batch_demand *demand, const struct batch_capacity *host,
                         int64_t tasks, int64_t high)
{
    int64_t low = 0;
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (fits(demand, host, tasks ? tasks : middle, tasks ? middle : 1))
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* The hosts that can take a part, the best first, and the job's division among the first few. */
struct division {
    const struct batch_demand *demand;
    struct batch_capacity *hosts;
    size_t host_count, used;
    int64_t *task_caps, *gpu_caps, *tasks, *gpus;
};

static void division_clear(struct division *division)
{
    free(division->hosts);
    free(division->task_caps);
    free(division->gpu_caps);
    free(division->tasks);
    free(division->gpus);
}

static int64_t most_tasks(const struct batch_demand *demand)
{
    return demand->tasks_per_host ? demand->tasks_per_host : MAX(demand->tasks, 1);
}

static int compare_hosts(const void *a, const void *b, void *context)
{
    const struct batch_demand *demand = context;
    const struct batch_capacity *hosts[] = {a, b};
    int64_t keys[2][3];
    for (size_t i = 0; i < 2; i++) {
        keys[i][0] = hosts[i]->required;
        keys[i][1] = find_most(demand, hosts[i], 0, most_tasks(demand));
        keys[i][2] = find_most(demand, hosts[i], 1, demand->gpus);
    }
    for (size_t i = 0; i < ARRAY_LEN(keys[0]); i++) {
        if (keys[0][i] != keys[1][i])
            return keys[0][i] > keys[1][i] ? -1 : 1;
    }
    return strcmp(hosts[0]->name, hosts[1]->name);
}

static struct division division_new(const struct batch_demand *demand,
                                    const struct batch_capacity *hosts, size_t count)
{
    struct division division = {demand,
                                xcalloc(count, sizeof *hosts),
                                .task_caps = xcalloc(count, sizeof(int64_t)),
                                .gpu_caps = xcalloc(count, sizeof(int64_t)),
                                .tasks = xcalloc(count, sizeof(int64_t)),
                                .gpus = xcalloc(count, sizeof(int64_t))};
    int64_t least_tasks = demand->tasks ? 1 : most_tasks(demand);
    for (size_t i = 0; i < count; i++) {
        if (hosts[i].required || fits(demand, &hosts[i], least_tasks, 1))
            division.hosts[division.host_count++] = hosts[i];
    }
    struct batch_demand context = *demand;
    qsort_r(division.hosts, division.host_count, sizeof *hosts, compare_hosts, &context);
    for (size_t i = 0; i < division.host_count; i++)
        division.task_caps[i] = find_most(demand, &division.hosts[i], 0, most_tasks(demand));
    return division;
}

static bool divide_among(struct division *division, size_t count)
{
    const struct batch_demand *demand = division->demand;
    int64_t tasks = demand->tasks ? demand->tasks : most_tasks(demand) * (int64_t)count;
    division->used = count;
    if (!batch_deal(tasks, division->task_caps, count, division->tasks))
        return false;
    for (size_t i = 0; demand->gpus && i < count; i++)
        division->gpu_caps[i] =
            find_most(demand, &division->hosts[i], division->tasks[i], demand->gpus);
    return !demand->gpus || batch_deal(demand->gpus, division->gpu_caps, count, division->gpus);
}

static bool divide(struct division *division)
{
    int64_t most = MIN(division->demand->most_hosts, (int64_t)division->host_count);
    for (int64_t count = division->demand->least_hosts; count <= most; count++) {
        if (divide_among(division, (size_t)count))
            return true;
    }
    return false;
}

/* Hosts of no known size, as many as the job needs at the least, with the required ones first. */
static struct division divide_evenly(const struct batch_resources *resources)
{
    size_t count = (size_t)resources->demand.least_hosts;
    AUTO_FREE struct batch_capacity *hosts = xcalloc(count, sizeof *hosts);
    for (size_t i = 0; i < count; i++)
        hosts[i] =
            (struct batch_capacity){"", i < resources->required.count, UNKNOWN, UNKNOWN, UNKNOWN};
    struct division division = division_new(&resources->demand, hosts, count);
    if (!divide_among(&division, count))
        division.used = 0;
    return division;
}

static bool is_alike(const struct batch_chunk *a, const struct batch_chunk *b)
{
    return a->slots == b->slots && a->gpus == b->gpus && a->cpus == b->cpus &&
           a->ram_mib == b->ram_mib;
}

static void replace_chunks(struct batch_resources *resources, const struct division *division)
{
    AUTO_RESOURCES struct batch_resources old = {TAKE(resources->chunks),
                                                 .chunk_count = resources->chunk_count};
    resources->chunk_count = 0;
    for (size_t i = 0; i < division->used; i++) {
        struct batch_chunk part = part_of(division->demand, division->tasks[i], division->gpus[i]);
        struct batch_chunk *last = i ? &resources->chunks[resources->chunk_count - 1] : NULL;
        if (last && is_alike(last, &part) &&
            division->hosts[i - 1].required == division->hosts[i].required) {
            last->count++;
            continue;
        }
        strings_add_all(&part.properties, &old.chunks->properties);
        if (division->hosts[i].required)
            strings_add_all(&part.hosts, &resources->required);
        part.vram = old.chunks->vram;
        part.capability = old.chunks->capability;
        part.threads = old.chunks->threads;
        *ARRAY_PUSH(resources->chunks, resources->chunk_count) = part;
    }
    resources->arrangement = TASKS_ON_DISTINCT_HOSTS;
}

int batch_spread(struct batch_resources *resources, const struct batch_capacity *hosts,
                 size_t host_count, struct batch_diagnostics *diags)
{
    AUTO(division_clear)
    struct division division = division_new(&resources->demand, hosts, host_count);
    if (!divide(&division)) {
        division_clear(&division);
        division = divide_evenly(resources);
    }
    if (!division.used)
        return batch_refuse(diags, resources->line,
                            "the job's tasks or GPUs cannot be divided among its hosts");
    replace_chunks(resources, &division);
    if (resources->chunk_count > REQUEST_MAX_GROUPS)
        return batch_refuse(diags, resources->line,
                            "the job's hosts would be of more than %d sizes", REQUEST_MAX_GROUPS);
    return 0;
}
