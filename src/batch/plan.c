#include "batch/plan.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "batch/notation.h"

void batch_plan_clear(struct batch_plan *plan)
{
    batch_options_clear(&plan->options);
    batch_resources_clear(&plan->resources);
    free(plan->queue);
    free(plan->account);
    free(plan->array);
    json_decref(plan->after);
}

void batch_plan_add_dependency(struct batch_plan *plan, const char *kind, struct job_id on)
{
    plan->after = plan->after ? plan->after : json_array();
    json_array_append_new(plan->after, json_pack("[ss]", kind, job_id_label(on).text));
}

const struct pbs_queue *batch_plan_choose_queue(struct batch_plan *plan,
                                                const struct pbs_config *config, const char *name,
                                                const char *noun, int line,
                                                struct batch_diagnostics *diags)
{
    free(plan->queue);
    plan->queue = xstrdup(*name ? name : pbs_config_default_queue(config));
    const struct pbs_queue *queue = pbs_config_queue(config, plan->queue);
    if (!pbs_name_is_plain(plan->queue)) {
        batch_refuse(diags, line, "'%.80s' is not a %s's name", plan->queue, noun);
    } else if (!queue && config->queue_count) {
        AUTO_TEXT struct text names = {0};
        for (size_t i = 0; i < config->queue_count; i++)
            text_addf(&names, "%s%s", i ? ", " : "", config->queues[i].name);
        batch_refuse(diags, line, "Unknown %s '%s'; the %ss are %s", noun, plan->queue, noun,
                     text_get(&names));
    }
    return queue;
}

void batch_plan_apply_limits(struct batch_plan *plan, const struct pbs_queue *queue, int time_line,
                             struct batch_diagnostics *diags)
{
    struct batch_totals totals = batch_resources_totals(&plan->resources);
    const struct {
        int64_t asked, most;
        const char *unit;
    } limits[] = {
        {totals.gpus, queue->max_gpus, "GPUs"},
        {totals.cpus, queue->max_cpus, "CPUs"},
        {totals.ram_mib, queue->max_ram_mib, "MiB of memory"},
    };
    for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
        if (limits[i].most != UNKNOWN && limits[i].asked > limits[i].most)
            batch_refuse(diags, plan->resources.line,
                         "the job asks for %" PRId64 " %s, and the limit of queue %s is %" PRId64,
                         limits[i].asked, limits[i].unit, queue->name, limits[i].most);
    }
    if (queue->max_walltime_s == UNKNOWN)
        return;
    if (!plan->resources.walltime_s)
        plan->resources.walltime_s = queue->max_walltime_s;
    if (plan->resources.walltime_s > queue->max_walltime_s)
        batch_refuse(diags, time_line, "the walltime is %s, and the limit of queue %s is %s",
                     batch_time_label(plan->resources.walltime_s).text, queue->name,
                     batch_time_label(queue->max_walltime_s).text);
}
