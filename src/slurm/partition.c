#include "slurm/partition.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "slurm/notation.h"
#include "slurm/options.h"
#include "slurm/resources.h"

#define PARTITIONS_MOST 64

/* The settings give a queue's defaults as PBS's resources. Each stands for the first option of its
 * row, and is taken if the job has none of them. */
static const struct {
    const char *resource, *options[6];
} defaults[] = {
    {"walltime", {"time"}},
    {"gpus", {"gpus-per-node", "gpus", "gpus-per-task", "gres", "ntasks-per-gpu"}},
    {"ngpus", {"gpus-per-node", "gpus", "gpus-per-task", "gres", "ntasks-per-gpu"}},
    {"ncpus", {"mincpus", "cpus-per-task", "cpus-per-gpu", "ntasks", "ntasks-per-node"}},
    {"mem", {"mem", "mem-per-cpu", "mem-per-gpu"}},
    {"pmem", {"mem-per-cpu", "mem", "mem-per-gpu"}},
    {"feature", {"constraint"}},
    {"gputype", {"constraint"}},
    {"gpu_type", {"constraint"}},
    {"gpu_model", {"constraint"}},
};

/* The caller frees the result. What cannot be read is left for the option's own reader to refuse.
 */
static char *in_slurm_notation(const char *option, const char *value)
{
    int64_t number = 0;
    if (string_equal(option, "time") && batch_time_parse(value, &number, NULL) == 0)
        return xstrdup(slurm_time_label(number).text);
    if (string_starts(option, "mem") && batch_size_parse(value, &number, NULL) == 0)
        return xasprintf("%" PRId64, number);
    /* A mode may follow a count of cards, and colons part features. */
    char *copy = xstrdup(value);
    for (char *colon = copy; (colon = strchr(colon, ':'));)
        *colon = string_equal(option, "constraint") ? '&' : '\0';
    return copy;
}

static void add_default(struct batch_options *options, const char *item,
                        struct batch_diagnostics *diags)
{
    AUTO_FREE char *resource = xstrndup(item, strcspn(item, "="));
    for (size_t i = 0; i < ARRAY_LEN(defaults); i++) {
        if (!string_equal(defaults[i].resource, resource))
            continue;
        for (size_t j = 0; j == 0 || defaults[i].options[j]; j++) {
            if (batch_option_find(options, defaults[i].options[j]))
                return;
        }
        AUTO_FREE char *value =
            in_slurm_notation(*defaults[i].options, item + strlen(resource) + 1);
        batch_options_set(options, *defaults[i].options, value, BATCH_QUEUE_DEFAULT, diags);
        return;
    }
    if (!string_equal(resource, "gpu_mode"))
        batch_warn(diags, BATCH_QUEUE_DEFAULT, "%.80s is not applied to Slurm's jobs", item);
}

static int plan_in(struct batch_plan *plan, const char *partition,
                   const struct batch_options *options, const struct pbs_config *config,
                   struct batch_diagnostics *diags)
{
    const struct batch_option *given = batch_option_find(options, "partition");
    const struct pbs_queue *queue = batch_plan_choose_queue(
        plan, config, partition, "partition", given ? given->line : BATCH_COMMAND_LINE, diags);
    for (size_t i = 0; i < options->count; i++)
        batch_options_set(&plan->options, options->items[i].name, options->items[i].value,
                          options->items[i].line, diags);
    for (size_t i = 0; queue && i < queue->defaults.count; i++)
        add_default(&plan->options, queue->defaults.items[i], diags);

    const struct batch_option *time = batch_option_find(&plan->options, "time");
    struct error err;
    int result = time && slurm_time_parse(time->value, &plan->resources.walltime_s, &err) < 0
                     ? slurm_option_refuse(time, &err, diags)
                     : 0;
    plan->resources_known = slurm_resources_read(&plan->resources, &plan->options, diags) == 0;
    if (queue && plan->resources_known)
        batch_plan_apply_limits(plan, queue, time ? time->line : BATCH_COMMAND_LINE, diags);
    return plan->resources_known ? result : -1;
}

static bool allows(const char *partition, const struct batch_options *options,
                   const struct pbs_config *config)
{
    AUTO_PLAN struct batch_plan trial = BATCH_PLAN_INIT;
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    plan_in(&trial, partition, options, config, &diags);
    return !diags.error_count;
}

int slurm_plan_resources(struct batch_plan *plan, const struct batch_options *options,
                         const struct pbs_config *config, struct batch_diagnostics *diags)
{
    const char *given = batch_option_value(options, "partition");
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, given ? given : "", ',');
    size_t chosen = 0, count = MIN(names.count, PARTITIONS_MOST);
    if (names.count > count)
        batch_refuse(diags, batch_option_find(options, "partition")->line,
                     "--partition lists more than %d", PARTITIONS_MOST);
    while (count > 1 && chosen < count && !allows(names.items[chosen], options, config))
        chosen++;
    return plan_in(plan, names.items[chosen % count], options, config, diags);
}
