#include "pbs/resources.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "pbs/notation.h"

/* A number outside any spec, and the option that gave it; that is NULL if none did. */
struct amount {
    int64_t value;
    const struct batch_option *from;
};

/* The resources that are spread over the chunks once all have been read. */
struct collector {
    struct pbs_resource_parser parser;
    struct amount procs, per_host, task_gpus, job_gpus, job_cpus, job_ram_mib, cpu_ram_mib;
    struct amount slots, threads, placement;
    struct batch_chunk common; /* the properties and the cards that every chunk is to have */
    int needs_line;            /* of a job-wide size or capability of cards */
    bool clustered;
};

#define AT(field) offsetof(struct collector, field)

/* `amount` is where the resource's row points. */
typedef int resource_reader(struct collector *collector, const char *value, struct amount *amount);

static int read_count(struct collector *collector, const char *value, struct amount *amount)
{
    struct error err;
    if (integer_parse(value, 1, REQUEST_MAX_TASKS, &amount->value, &err) < 0)
        return pbs_resource_fail(&collector->parser, &err);
    amount->from = collector->parser.option;
    return 0;
}

static int read_size(struct collector *collector, const char *value, struct amount *amount)
{
    const struct batch_option *option = amount->from = collector->parser.option;
    struct error err;
    if (batch_size_parse(value, &amount->value, &err) < 0)
        return pbs_resource_fail(&collector->parser, &err);
    if (amount->value == 1 && isdigit((unsigned char)value[strlen(value) - 1]))
        batch_warn(collector->parser.diags, option->line, "%s=%.40s has no unit, so it is in bytes",
                   option->name + 2, value);
    return 0;
}

static int read_gpus(struct collector *collector, const char *value, struct amount *amount)
{
    struct amount earlier = *amount;
    amount->from = collector->parser.option;
    if (pbs_gpus_read(&collector->parser, value, &amount->value, &collector->common.properties) < 0)
        return -1;
    if (earlier.from && earlier.value != amount->value)
        batch_warn(collector->parser.diags, earlier.from->line,
                   "%s=%.80s is replaced by the later %s=%.80s", earlier.from->name + 2,
                   earlier.from->value, amount->from->name + 2, amount->from->value);
    return 0;
}

/* Maui's gpu@2, and Moab's gpu+2 and gpus:2:shared. */
static int read_generic(struct collector *collector, const char *value, struct amount *amount)
{
    static const char *const names[] = {"gpu", "gpus", "ngpus"};
    AUTO_FREE char *copy = xstrdup(value);
    for (char *plus = copy; (plus = strchr(plus, '+'));)
        *plus = isdigit((unsigned char)plus[1]) ? '@' : ',';
    for (char *rest = copy, *item; (item = strsep(&rest, ",%"));) {
        const char *name = strsep(&item, "@:");
        if (string_index(names, ARRAY_LEN(names), name) < 0)
            batch_warn(collector->parser.diags, collector->parser.option->line,
                       "the generic resource '%.80s' is not known here, and is ignored", name);
        else if (read_gpus(collector, item ? item : "1", amount) < 0)
            return -1;
    }
    return 0;
}

static int read_placement(struct collector *collector, const char *value, struct amount *amount)
{
    static const char *const arrangements[] = {"free", "pack", "scatter", "vscatter"};
    static const char *const alone[] = {"excl", "exclhost", "singlejob"};
    const struct batch_option *option = collector->parser.option;
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, value, ':');
    /* Chunks that must agree on their host are packed. */
    bool packs = strings_contain(&words, "group=host") && !strcasestr(value, "scatter");
    for (size_t i = 0; i < words.count; i++) {
        int found = string_index(arrangements, ARRAY_LEN(arrangements), words.items[i]);
        if (packs && (found >= 0 || string_equal(words.items[i], "group=host")))
            found = TASKS_ON_ONE_HOST;
        if (found >= 0)
            *amount = (struct amount){MIN(found, TASKS_ON_DISTINCT_HOSTS), option};
        else if (string_index(alone, ARRAY_LEN(alone), words.items[i]) >= 0)
            collector->parser.resources->whole.cpus = true;
        else if (strcasecmp(words.items[i], "shared") != 0)
            batch_warn(collector->parser.diags, option->line,
                       "'%.80s' in %s= is not known here, and is ignored", words.items[i],
                       option->name + 2);
    }
    return 0;
}

static const struct {
    const char *name;
    resource_reader *read;
    size_t offset;
} amounts[] = {
    {"gpus", read_gpus, AT(task_gpus)},         {"gres", read_generic, AT(task_gpus)},
    {"mem", read_size, AT(job_ram_mib)},        {"mpiprocs", read_count, AT(slots)},
    {"naccelerators", read_gpus, AT(job_gpus)}, {"naccesspolicy", read_placement, AT(placement)},
    {"ncpus", read_count, AT(job_cpus)},        {"ngpus", read_gpus, AT(job_gpus)},
    {"ompthreads", read_count, AT(threads)},    {"place", read_placement, AT(placement)},
    {"pmem", read_size, AT(cpu_ram_mib)},       {"ppn", read_count, AT(per_host)},
    {"procs", read_count, AT(procs)},           {"tpn", read_count, AT(per_host)},
};

/* Returns false if the resource names no properties. */
static bool read_properties(struct collector *collector, const char *name, const char *value)
{
    static const char *const one_of[] = {"host", "hostlist"};
    if (string_equal(name, "feature")) {
        strings_split(&collector->common.properties, value, ':');
        return true;
    }
    if (string_index(one_of, ARRAY_LEN(one_of), name) < 0)
        return false;
    AUTO_FREE char *hosts = xstrdup(value);
    for (char *c = hosts; (c = strpbrk(c, "+:,"));)
        *c = '|';
    strings_add(&collector->common.properties, hosts);
    return true;
}

static bool has_card_needs(const struct batch_chunk *chunk)
{
    return chunk->vram.mib || *chunk->capability.text;
}

static int read_resource(struct collector *collector)
{
    static const char *const limits[] = {"cput",  "file",          "nice", "pcput",
                                         "pvmem", "soft_walltime", "vmem"};
    static const char *const read_elsewhere[] = {"max_walltime", "min_walltime", "wd"};
    const struct pbs_resource_parser *parser = &collector->parser;
    const char *name = parser->option->name + 2, *value = parser->option->value;
    for (size_t i = 0; i < ARRAY_LEN(amounts); i++) {
        if (string_equal(amounts[i].name, name))
            return amounts[i].read(collector, value,
                                   (void *)((char *)collector + amounts[i].offset));
    }
    if (string_equal(name, "nodes") || string_equal(name, "select")) {
        parser->resources->line = parser->option->line;
        return pbs_specs_read(parser);
    }
    if (string_equal(name, "gpu_mode"))
        return pbs_mode_read(parser, value);
    struct error err;
    if (string_equal(name, "walltime"))
        return batch_time_parse(value, &parser->resources->walltime_s, &err) < 0
                   ? pbs_resource_fail(parser, &err)
                   : 0;
    struct batch_chunk *common = &collector->common;
    bool had_needs = has_card_needs(common);
    int result = pbs_site_resource_read(parser, common, name, value, &err);
    collector->needs_line = had_needs ? collector->needs_line : parser->option->line;
    if (result != PBS_OTHER_RESOURCE)
        return result < 0 ? pbs_resource_fail(parser, &err) : 0;
    if (string_index(read_elsewhere, ARRAY_LEN(read_elsewhere), name) < 0 &&
        !read_properties(collector, name, value))
        batch_warn(
            parser->diags, parser->option->line, "%s=%.80s is %s here, and is ignored", name, value,
            string_index(limits, ARRAY_LEN(limits), name) < 0 ? "not known" : "not enforced");
    return 0;
}

static int64_t *field_of(struct batch_chunk *chunk, size_t offset)
{
    return (int64_t *)((char *)chunk + offset);
}

/* Sets `each` on chunks with no number of their own. Warns if all have one and it disagrees. */
static void fill(struct collector *collector, size_t offset, struct amount each)
{
    struct batch_resources *resources = collector->parser.resources;
    bool agrees = false;
    for (size_t i = 0; i < resources->chunk_count; i++) {
        int64_t *field = field_of(&resources->chunks[i], offset);
        if (*field == UNKNOWN)
            *field = each.value;
        agrees = agrees || *field == each.value;
    }
    if (each.from && !agrees && each.from->line != BATCH_QUEUE_DEFAULT)
        batch_warn(collector->parser.diags, each.from->line,
                   "%s=%.80s is ignored: the job's other resources give another number",
                   each.from->name + 2, each.from->value);
}

#define CHUNK(field) offsetof(struct batch_chunk, field)

/* Splits a number for the whole job among its tasks, unless they have their own. */
static int share_out(struct collector *collector, size_t offset, struct amount total, bool exactly)
{
    struct batch_resources *resources = collector->parser.resources;
    int64_t tasks = 0, left = total.value;
    for (size_t i = 0; i < resources->chunk_count; i++) {
        int64_t own = *field_of(&resources->chunks[i], offset);
        tasks += own == UNKNOWN ? resources->chunks[i].count : 0;
        left -= MAX(own, 0) * resources->chunks[i].count;
    }
    if (!total.from || (!tasks && !left))
        return 0;
    if (!tasks || left < 0) {
        if (total.from->line != BATCH_QUEUE_DEFAULT)
            batch_warn(collector->parser.diags, total.from->line,
                       "%s=%.80s is ignored: the job's other resources give another total",
                       total.from->name + 2, total.from->value);
        return 0;
    }
    if (exactly && left % tasks)
        return batch_refuse(collector->parser.diags, total.from->line,
                            "%s=%.80s is for the whole job, and does not divide among %" PRId64
                            " tasks",
                            total.from->name + 2, total.from->value, tasks);
    fill(collector, offset, (struct amount){.value = (left + tasks - 1) / tasks});
    return 0;
}

/* procs=N is N tasks of one CPU anywhere; with tpn=M they are packed M to a host. */
static int shape_procs(struct collector *collector)
{
    struct batch_resources *resources = collector->parser.resources;
    int64_t per_host = collector->per_host.from ? collector->per_host.value : 1;
    resources->line = collector->procs.from->line;
    if (collector->procs.value % per_host)
        return batch_refuse(collector->parser.diags, resources->line,
                            "procs=%" PRId64 " is not a multiple of %s=%" PRId64,
                            collector->procs.value, collector->per_host.from->name + 2, per_host);
    batch_chunk_add(resources, collector->procs.value / per_host)->cpus = per_host;
    resources->arrangement = collector->per_host.from ? TASKS_ON_DISTINCT_HOSTS : TASKS_ANYWHERE;
    const struct batch_option *gpus = collector->task_gpus.from;
    if (gpus && string_equal(gpus->name, "l.gres") && collector->procs.value > 1)
        batch_warn(collector->parser.diags, gpus->line,
                   "with procs= there are no nodes to count by, so GRES is taken for each task");
    collector->task_gpus.value *= per_host;
    return 0;
}

static void warn_of_idle_needs(const struct collector *collector, int line)
{
    if (line != BATCH_QUEUE_DEFAULT)
        batch_warn(collector->parser.diags, line,
                   "a card's memory or capability does nothing where no GPU is asked for; "
                   "ngpus=1 asks for one");
}

/* Gives the chunk whatever it has no value of its own for. */
static void complete_chunk(const struct collector *collector, struct batch_chunk *chunk,
                           bool selected)
{
    struct batch_resources *resources = collector->parser.resources;
    const struct batch_chunk *common = &collector->common;
    chunk->cpus = chunk->cpus == UNKNOWN ? 1 : chunk->cpus;
    chunk->gpus = chunk->gpus == UNKNOWN ? common->gpus : chunk->gpus;
    resources->declines_gpus = resources->declines_gpus || chunk->gpus == 0;
    chunk->gpus = MAX(chunk->gpus, 0);
    if (chunk->slots == UNKNOWN)
        chunk->slots = selected ? 1 : chunk->cpus;
    /* With both mem and pmem, the larger satisfies either. */
    chunk->ram_mib = MAX(chunk->ram_mib, collector->cpu_ram_mib.value * chunk->cpus);
    strings_add_all(&chunk->properties, &common->properties);
    if (!chunk->gpus && has_card_needs(chunk))
        warn_of_idle_needs(collector, resources->line);
    chunk->vram = chunk->vram.mib ? chunk->vram : common->vram;
    chunk->capability = *chunk->capability.text ? chunk->capability : common->capability;
}

/* Whether the job gives its totals, and says nothing of how they lie on hosts. */
static bool is_divisible(const struct collector *collector)
{
    return collector->clustered && !collector->parser.resources->chunk_count &&
           collector->job_cpus.value > 1 && !collector->procs.from && !collector->per_host.from &&
           !collector->slots.from && collector->placement.value == TASKS_ANYWHERE;
}

static int spread_amounts(struct collector *collector, bool selected, bool divisible)
{
    struct batch_resources *resources = collector->parser.resources;
    if (collector->per_host.from)
        fill(collector, CHUNK(cpus), collector->per_host);
    if (collector->task_gpus.from)
        fill(collector, CHUNK(gpus), collector->task_gpus);
    if (collector->threads.from)
        fill(collector, CHUNK(threads), collector->threads);
    if (share_out(collector, CHUNK(cpus), collector->job_cpus, true) < 0 ||
        share_out(collector, CHUNK(gpus), collector->job_gpus, true) < 0 ||
        share_out(collector, CHUNK(slots), collector->slots, true) < 0 ||
        share_out(collector, CHUNK(ram_mib), collector->job_ram_mib, false) < 0)
        return -1;
    for (size_t i = 0; i < resources->chunk_count; i++) {
        struct batch_chunk *chunk = &resources->chunks[i];
        complete_chunk(collector, chunk, selected);
        if ((chunk->gpus > NODE_MAX_GPUS && !divisible) || chunk->ram_mib > SIZE_MAX_MIB)
            return batch_refuse(collector->parser.diags, resources->line,
                                "one task asks for %" PRId64 " GPUs and %" PRId64
                                " MiB, which no host has",
                                chunk->gpus, chunk->ram_mib);
    }
    return 0;
}

static int64_t count_hosts(const struct batch_resources *resources, bool selected)
{
    int64_t hosts = 0;
    for (size_t i = 0; i < resources->chunk_count; i++)
        hosts += batch_chunk_repeats_host(resources, &resources->chunks[i])
                     ? 0
                     : resources->chunks[i].count;
    if (resources->arrangement == TASKS_ON_DISTINCT_HOSTS)
        return hosts;
    return resources->arrangement == TASKS_ON_ONE_HOST || (selected && hosts == 1) ? 1 : UNKNOWN;
}

static int shape(struct collector *collector, const struct batch_options *options)
{
    struct batch_resources *resources = collector->parser.resources;
    bool selected = batch_option_find(options, "l.select"), divisible = is_divisible(collector);
    resources->arrangement =
        resources->chunk_count && !selected ? TASKS_ON_DISTINCT_HOSTS : TASKS_ANYWHERE;
    if (collector->procs.from && shape_procs(collector) < 0)
        return -1;
    if (!resources->chunk_count) {
        const struct batch_option *gpus =
            collector->task_gpus.from ? collector->task_gpus.from : collector->job_gpus.from;
        resources->line = gpus ? gpus->line : BATCH_COMMAND_LINE;
        batch_chunk_add(resources, 1);
    }
    if (collector->placement.from)
        resources->arrangement = (enum arrangement)collector->placement.value;
    resources->hosts = count_hosts(resources, selected);
    resources->whole.cpus = resources->whole.cpus || batch_option_find(options, "n");
    if (batch_resources_totals(resources).tasks > REQUEST_MAX_TASKS)
        return batch_refuse(collector->parser.diags, resources->line, "more than %d tasks",
                            REQUEST_MAX_TASKS);
    if (spread_amounts(collector, selected, divisible) < 0)
        return -1;
    struct batch_totals totals = batch_resources_totals(resources);
    if (totals.slots > REQUEST_MAX_CPUS)
        return batch_refuse(collector->parser.diags, resources->line, "more than %d processors",
                            REQUEST_MAX_CPUS);
    if (!totals.gpus && has_card_needs(&collector->common))
        warn_of_idle_needs(collector, collector->needs_line);
    resources->declines_gpus = resources->declines_gpus && !totals.gpus;
    if (divisible)
        resources->demand = (struct batch_demand){.least_hosts = 1,
                                                  .most_hosts = totals.cpus,
                                                  .tasks = totals.cpus,
                                                  .cpus_per_task = 1,
                                                  .gpus = totals.gpus,
                                                  .ram_mib = totals.ram_mib};
    return 0;
}

int pbs_resources_read(struct batch_resources *resources, const struct batch_options *options,
                       bool clustered, struct batch_diagnostics *diags)
{
    struct collector collector = {
        {resources, NULL, diags}, .common.gpus = UNKNOWN, .clustered = clustered};
    int result = 0, mode_line = 0;
    for (size_t i = 0; i < options->count; i++) {
        enum batch_mode earlier = resources->mode;
        collector.parser.option = &options->items[i];
        if (string_starts(options->items[i].name, "l.") && read_resource(&collector) < 0)
            result = -1;
        mode_line = resources->mode == earlier ? mode_line : options->items[i].line;
        if (resources->common_count != collector.common.properties.count)
            resources->common_line = options->items[i].line;
        resources->common_count = collector.common.properties.count;
    }
    if (result == 0)
        result = shape(&collector, options);
    batch_chunk_clear(&collector.common);
    if (result == 0 && resources->mode && !batch_resources_totals(resources).gpus)
        batch_warn(diags, mode_line, "the GPU mode %s does nothing: the job asks for no GPU",
                   pbs_mode_name(resources->mode));
    return result;
}
