#include "slurm/resources.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "batch/spread.h"
#include "slurm/gres.h"
#include "slurm/hostlist.h"
#include "slurm/notation.h"
#include "slurm/options.h"

#define FEATURES_MOST 64

struct reader {
    struct batch_resources *resources;
    struct batch_demand *demand;
    const struct batch_options *options;
    struct batch_diagnostics *diags;
    struct slurm_cards cards;
    bool has_node_count;
};

static void reader_clear(struct reader *reader)
{
    slurm_cards_clear(&reader->cards);
}

int slurm_node_range_parse(const char *text, int64_t *least, int64_t *most, struct error *err)
{
    AUTO_FREE char *low = xstrdup(text);
    char *high = low;
    strsep(&high, "-");
    if (integer_parse(low, 1, REQUEST_MAX_TASKS, least, err) < 0)
        return -1;
    return integer_parse(high ? high : low, *least, REQUEST_MAX_TASKS, most, err);
}

int slurm_option_hosts(const struct batch_options *options, const char *name, struct strings *hosts,
                       struct batch_diagnostics *diags)
{
    const struct batch_option *option = batch_option_find(options, name);
    AUTO_STRINGS struct strings all = {0};
    struct error err;
    if (option && slurm_hostlist_expand(option->value, &all, &err) < 0)
        return slurm_option_refuse(option, &err, diags);
    if (option && strchr(option->value, '/'))
        return batch_refuse(diags, option->line, "--%s takes a list of nodes here, and not a file",
                            name);
    slurm_hostlist_sort(&all);
    for (size_t i = 0; i < all.count; i++) {
        if (i == 0 || !string_equal(all.items[i - 1], all.items[i]))
            strings_add(hosts, all.items[i]);
    }
    return 0;
}

static void read_counts(struct reader *reader)
{
    struct batch_demand *demand = reader->demand;
    const struct {
        const char *name;
        int64_t *count;
    } counts[] = {{"ntasks", &demand->tasks},
                  {"ntasks-per-node", &demand->tasks_per_host},
                  {"cpus-per-task", &demand->cpus_per_task},
                  {"cpus-per-gpu", &demand->cpus_per_gpu},
                  {"mincpus", &demand->least_cpus_per_host}};
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        slurm_option_count(reader->options, counts[i].name, 1, counts[i].count, reader->diags);
    demand->tasks_share_cpus = batch_option_find(reader->options, "overcommit");
    if (demand->cpus_per_task && demand->cpus_per_gpu)
        batch_refuse(reader->diags, batch_option_find(reader->options, "cpus-per-gpu")->line,
                     "--cpus-per-gpu is mutually exclusive with --cpus-per-task");

    const struct batch_option *nodes = batch_option_find(reader->options, "nodes");
    struct error err;
    reader->has_node_count = nodes;
    if (nodes &&
        slurm_node_range_parse(nodes->value, &demand->least_hosts, &demand->most_hosts, &err) < 0)
        slurm_option_refuse(nodes, &err, reader->diags);
    const struct batch_option *blamed =
        nodes ? nodes : batch_option_find(reader->options, "nodelist");
    blamed = blamed ? blamed : batch_option_find(reader->options, "ntasks");
    reader->resources->line = blamed ? blamed->line : reader->cards.line;
}

static void read_memory(struct reader *reader)
{
    struct batch_demand *demand = reader->demand;
    const struct {
        const char *name;
        int64_t *mib;
    } sizes[] = {{"mem", &demand->ram_per_host_mib},
                 {"mem-per-cpu", &demand->ram_per_cpu_mib},
                 {"mem-per-gpu", &demand->ram_per_gpu_mib}};
    size_t given = 0;
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        const struct batch_option *option = batch_option_find(reader->options, sizes[i].name);
        struct error err;
        if (option && slurm_size_parse(option->value, sizes[i].mib, &err) < 0)
            slurm_option_refuse(option, &err, reader->diags);
        else if (option && ++given == 2)
            batch_refuse(reader->diags, option->line,
                         "--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive");
        reader->resources->whole.ram = reader->resources->whole.ram || (option && !*sizes[i].mib);
    }
}

static void read_exclusive(struct reader *reader)
{
    const struct batch_option *option = batch_option_find(reader->options, "exclusive");
    if (!option)
        return;
    if (string_equal(option->value, "user") || string_equal(option->value, "mcs"))
        batch_warn(reader->diags, option->line,
                   "--exclusive=%s is ignored: other users' jobs may have the nodes' other cards",
                   option->value);
    else if (*option->value && !string_equal(option->value, "exclusive"))
        batch_refuse(reader->diags, option->line,
                     "Invalid --exclusive specification: '%.80s' is not user or mcs",
                     option->value);
    else
        reader->resources->whole.cpus = reader->resources->whole.gpus = true;
    if (reader->resources->whole.gpus && reader->cards.declined)
        batch_warn(reader->diags, option->line,
                   "--exclusive takes the nodes' cards, though the job asks for none");
}

/* A property is one term of the conjunction, and may list alternatives. */
static void read_constraint(struct reader *reader, struct strings *properties)
{
    const struct batch_option *option = batch_option_find(reader->options, "constraint");
    if (!option || !*option->value)
        return;
    AUTO_FREE char *copy = xstrdup(option->value);
    bool has_terms = strpbrk(copy, "&,");
    for (char *rest = copy, *term; (term = strsep(&rest, "&,"));) {
        size_t length = strlen(term);
        bool enclosed =
            length > 2 && strchr("([", *term) && term[length - 1] == (*term == '(' ? ')' : ']');
        if (enclosed && *term == '[' && strchr(term, '|'))
            batch_warn(reader->diags, option->line,
                       "--constraint: the nodes may differ in which of %.80s they have", term);
        term[length - enclosed] = '\0';
        term += enclosed;
        if (!*term || strpbrk(term, "()[]*! ") || (has_terms && !enclosed && strchr(term, '|')) ||
            properties->count == FEATURES_MOST) {
            batch_refuse(reader->diags, option->line,
                         "--constraint: '%.80s' is not supported; write up to %d features as a&b, "
                         "a|b or (a|b)&c",
                         option->value, FEATURES_MOST);
            return;
        }
        strings_add(properties, term);
    }
    reader->resources->common_line = option->line;
}

static int64_t divide_up(int64_t total, int64_t each)
{
    return (total + each - 1) / each;
}

/* With no count of nodes, a total of tasks or cards may take as many as it needs. */
static int settle_nodes(struct reader *reader)
{
    struct batch_demand *demand = reader->demand;
    struct batch_resources *resources = reader->resources;
    int64_t fewest = demand->tasks && demand->tasks_per_host
                         ? divide_up(demand->tasks, demand->tasks_per_host)
                         : 1;
    if (!reader->has_node_count) {
        demand->least_hosts = MAX(fewest, (int64_t)resources->required.count);
        int64_t total = demand->tasks ? demand->tasks : demand->gpus;
        demand->most_hosts = demand->tasks_per_host && demand->tasks
                                 ? demand->least_hosts
                                 : MAX(demand->least_hosts, total);
    }
    if (demand->tasks && demand->tasks < demand->least_hosts) {
        batch_warn(reader->diags, resources->line,
                   "can't run %" PRId64 " processes on %" PRId64
                   " nodes, setting nnodes to %" PRId64,
                   demand->tasks, demand->least_hosts, demand->tasks);
        demand->least_hosts = demand->tasks;
    }
    if (fewest > demand->most_hosts)
        return batch_refuse(
            reader->diags, resources->line,
            "%" PRId64 " tasks at %" PRId64 " a node need more than %" PRId64 " node%s",
            demand->tasks, demand->tasks_per_host, demand->most_hosts, plural(demand->most_hosts));
    demand->least_hosts = MAX(demand->least_hosts, fewest);
    demand->most_hosts =
        demand->tasks ? MIN(demand->most_hosts, demand->tasks) : demand->most_hosts;

    if (demand->gpus && demand->gpus_per_host) {
        int64_t nodes = demand->gpus / demand->gpus_per_host;
        if (demand->gpus % demand->gpus_per_host || nodes < demand->least_hosts ||
            nodes > demand->most_hosts)
            return slurm_cards_refuse(
                &reader->cards, reader->diags,
                "--gpus is not the cards on each node times the number of nodes");
        demand->least_hosts = demand->most_hosts = nodes;
    }
    /* Those two now give the total. */
    if (demand->gpus_per_host || demand->gpus_per_task)
        demand->gpus = 0;
    if (demand->gpus && demand->gpus < demand->least_hosts)
        return slurm_cards_refuse(&reader->cards, reader->diags,
                                  "--gpus is less than the number of nodes");
    resources->hosts = demand->least_hosts == demand->most_hosts ? demand->least_hosts : UNKNOWN;
    return 0;
}

static int check_size(const struct reader *reader)
{
    const struct batch_resources *resources = reader->resources;
    for (size_t i = 0; i < resources->chunk_count; i++) {
        if (resources->chunks[i].gpus > NODE_MAX_GPUS ||
            resources->chunks[i].cpus > REQUEST_MAX_CPUS)
            return batch_refuse(reader->diags, resources->line,
                                "one node would need %" PRId64 " GPUs and %" PRId64
                                " CPUs, which none has",
                                resources->chunks[i].gpus, resources->chunks[i].cpus);
    }
    return 0;
}

/* The fewest nodes that could hold so many cards, so that the chunks are ones that can be asked
 * for. */
static void raise_least_nodes(struct batch_demand *demand)
{
    int64_t fewest =
        divide_up(MAX(demand->gpus, demand->tasks * demand->gpus_per_task), NODE_MAX_GPUS);
    demand->least_hosts = MAX(demand->least_hosts, MIN(fewest, demand->most_hosts));
}

int slurm_resources_read(struct batch_resources *resources, const struct batch_options *options,
                         struct batch_diagnostics *diags)
{
    AUTO(reader_clear)
    struct reader reader = {resources, &resources->demand, options, .diags = diags};
    struct batch_demand *demand = &resources->demand;
    struct batch_chunk *chunk = batch_chunk_add(resources, 1);
    size_t errors = diags->error_count;
    IGNORE(slurm_cards_read(&reader.cards, options, diags));
    read_counts(&reader);
    read_memory(&reader);
    read_exclusive(&reader);
    read_constraint(&reader, &chunk->properties);
    IGNORE(slurm_option_hosts(options, "nodelist", &resources->required, diags));
    IGNORE(slurm_option_hosts(options, "exclude", &resources->excluded, diags));
    if (diags->error_count > errors)
        return -1;

    strings_add_all(&chunk->properties, &reader.cards.types);
    resources->common_count = chunk->properties.count;
    resources->common_line = resources->common_line ? resources->common_line : reader.cards.line;
    resources->declines_gpus = reader.cards.declined;
    chunk->vram = reader.cards.vram;
    if (slurm_cards_settle(&reader.cards, &demand->tasks, &demand->tasks_per_host, diags) < 0)
        return -1;
    if (reader.cards.per_task && !demand->tasks && !demand->tasks_per_host &&
        !reader.has_node_count)
        return slurm_cards_refuse(&reader.cards, diags,
                                  "--gpus-per-task needs --gpus, --ntasks or --nodes");
    demand->gpus = reader.cards.total;
    demand->gpus_per_host = reader.cards.per_node;
    demand->gpus_per_task = reader.cards.per_task;
    if (settle_nodes(&reader) < 0)
        return -1;
    raise_least_nodes(demand);
    return batch_spread(resources, NULL, 0, diags) < 0 ? -1 : check_size(&reader);
}

struct batch_totals slurm_resources_sure_totals(const struct batch_resources *resources)
{
    struct batch_totals totals = batch_resources_totals(resources);
    /* What does not change with one more node does not depend on their number. */
    AUTO_RESOURCES struct batch_resources wider = {.demand = resources->demand};
    AUTO_DIAGNOSTICS struct batch_diagnostics unheard = {0};
    wider.demand.least_hosts++;
    batch_chunk_add(&wider, 1);
    if (resources->hosts == UNKNOWN && batch_spread(&wider, NULL, 0, &unheard) == 0) {
        struct batch_totals others = batch_resources_totals(&wider);
        totals.slots = totals.slots == others.slots ? totals.slots : UNKNOWN;
        totals.cpus = totals.cpus == others.cpus ? totals.cpus : UNKNOWN;
        totals.gpus = totals.gpus == others.gpus ? totals.gpus : UNKNOWN;
    }
    totals.cpus = resources->whole.cpus ? UNKNOWN : totals.cpus;
    totals.gpus = resources->whole.gpus ? UNKNOWN : totals.gpus;
    return totals;
}
