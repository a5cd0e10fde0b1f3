/* A queue's defaults and limits, and the site's default mode. */
#include "base/alloc.h"
#include "base/text.h"
#include "pbs/notation.h"
#include "pbs/plan.h"

static const struct pbs_queue *choose_queue(struct batch_plan *plan,
                                            const struct batch_option *option,
                                            const struct batch_context *context,
                                            struct batch_diagnostics *diags)
{
    const char *given = option ? option->value : "", *server = strchr(given, '@');
    int line = option ? option->line : BATCH_COMMAND_LINE;
    if (server && !(context->server && batch_same_host(server + 1, context->server)))
        batch_warn(diags, line, "-q: the server '%.80s' is ignored; the job goes to gpulot",
                   server + 1);
    AUTO_FREE char *name = xstrndup(given, strcspn(given, "@"));
    return batch_plan_choose_queue(plan, context->config, name, "queue", line, diags);
}

/* Whether the job sets the resource `name`, or its equivalent in another dialect. */
static bool is_settled(const struct batch_options *options, const char *name)
{
    static const char *const families[][6] = {
        {"l.nodes", "l.procs", "l.select", "l.ncpus"},
        {"l.gpus", "l.ngpus", "l.gres", "l.naccelerators", "l.accelerator"},
        {"l.walltime", "l.min_walltime", "l.max_walltime"},
        {"l.mem", "l.pmem"},
    };
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        if (string_index(families[i], ARRAY_LEN(families[i]), name) < 0)
            continue;
        for (const char *const *relative = families[i]; *relative; relative++) {
            if (batch_option_find(options, *relative))
                return true;
        }
    }
    return batch_option_find(options, name);
}

/* Returns the queue's default mode, borrowed, or NULL. It is applied once the job's is known. */
static const char *add_defaults(struct batch_plan *plan, const struct pbs_queue *queue,
                                const struct batch_options *own, struct batch_diagnostics *diags)
{
    const char *mode = NULL;
    for (size_t i = 0; queue && i < queue->defaults.count; i++) {
        const char *item = queue->defaults.items[i], *value = strchr(item, '=') + 1;
        AUTO_FREE char *name = xasprintf("l.%.*s", (int)(value - item - 1), item);
        if (string_equal(name, "l.gpu_mode"))
            mode = value;
        else if (!is_settled(own, name))
            pbs_options_set(&plan->options, name, value, BATCH_QUEUE_DEFAULT, diags);
    }
    return mode;
}

static void read_bound(const struct batch_option *option, int64_t *seconds,
                       struct batch_diagnostics *diags)
{
    struct error err;
    if (option && batch_time_parse(option->value, seconds, &err) < 0)
        pbs_resource_fail(&(struct pbs_resource_parser){NULL, option, diags}, &err);
}

/* A job that gives a range gets the longest time in it that the queue allows. Returns the line of
 * the option that gave its time. */
static int choose_walltime(struct batch_plan *plan, const struct pbs_queue *queue,
                           struct batch_diagnostics *diags)
{
    const struct batch_option *exact = batch_option_find(&plan->options, "l.walltime");
    const struct batch_option *least = batch_option_find(&plan->options, "l.min_walltime");
    const struct batch_option *most = batch_option_find(&plan->options, "l.max_walltime");
    const struct batch_option *bound = least ? least : most;
    if (exact && bound)
        batch_warn(diags, bound->line, "%s is ignored: the job has a walltime", bound->name + 2);
    if (exact || !bound)
        return exact ? exact->line : BATCH_COMMAND_LINE;
    int64_t least_s = 0, most_s = 0;
    read_bound(least, &least_s, diags);
    read_bound(most, &most_s, diags);
    if (most_s && least_s > most_s)
        batch_refuse(diags, bound->line, "min_walltime is longer than max_walltime");
    if (queue && queue->max_walltime_s != UNKNOWN)
        most_s = MAX(least_s, most_s ? MIN(most_s, queue->max_walltime_s) : queue->max_walltime_s);
    if (least)
        batch_warn(diags, least->line,
                   "min_walltime: a job's time is not shortened to start it sooner; it gets %s",
                   most_s ? batch_time_label(most_s).text : "no limit");
    plan->resources.walltime_s = most_s;
    return bound->line;
}

void pbs_plan_resources(struct batch_plan *plan, const struct batch_options *options,
                        const struct batch_context *context, struct batch_diagnostics *diags)
{
    const struct pbs_queue *queue =
        choose_queue(plan, batch_option_find(options, "q"), context, diags);
    const char *queue_mode = add_defaults(plan, queue, options, diags);
    pbs_options_merge(&plan->options, options, diags);
    plan->resources_known =
        pbs_resources_read(&plan->resources, &plan->options, !context->host_name, diags) == 0;
    if (!plan->resources_known)
        return;
    const char *mode = queue_mode ? queue_mode : context->config->gpu_mode;
    struct batch_option origin = {.line = queue_mode ? BATCH_QUEUE_DEFAULT : BATCH_COMMAND_LINE};
    if (mode && !plan->resources.mode && batch_resources_totals(&plan->resources).gpus)
        IGNORE(
            pbs_mode_read(&(struct pbs_resource_parser){&plan->resources, &origin, diags}, mode));
    int time_line = choose_walltime(plan, queue, diags);
    if (queue)
        batch_plan_apply_limits(plan, queue, time_line, diags);
}
