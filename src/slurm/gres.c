#include "slurm/gres.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "config/pbs.h"
#include "request/request.h"
#include "slurm/notation.h"
#include "slurm/options.h"

/* Reads N, TYPE or TYPE:N. */
static int read_typed_count(struct slurm_cards *cards, const char *text, int64_t *count,
                            struct error *err)
{
    if (strchr(text, ','))
        return error_set(err, ERROR_REFUSED,
                         "a job takes one type of card; for either of two, use --constraint");
    const char *colon = strchr(text, ':');
    const char *number = colon ? colon + 1 : batch_is_number(text) ? text : "1";
    AUTO_FREE char *type = number == text ? NULL : xstrndup(text, strcspn(text, ":"));
    if (type && (*type == '-' || !pbs_name_is_plain(type)))
        return error_set(err, ERROR_INVALID, "'%.80s' is not a count or a type of card", type);
    if (integer_parse(number, 0, REQUEST_MAX_TASKS, count, err) < 0)
        return -1;
    if (type && *count && !strings_contain(&cards->types, type))
        strings_add(&cards->types, type);
    cards->declined = !*count;
    return 0;
}

static int read_gres_item(struct slurm_cards *cards, const struct batch_option *option, char *item,
                          int64_t *count, struct batch_diagnostics *diags, struct error *err)
{
    char *rest =
        item + (string_starts(item, "gres:") || string_starts(item, "gres/") ? strlen("gres:") : 0);
    const char *name = strsep(&rest, ":");
    if (string_equal(name, "gpu") && *count)
        return error_set(err, ERROR_REFUSED, "it names gpu twice; a job takes one type of card");
    if (string_equal(name, "gpu"))
        return read_typed_count(cards, rest ? rest : "1", count, err);
    if (string_equal(name, "gpumem")) {
        cards->vram.in_gib = rest && strpbrk(rest, "gG");
        return slurm_size_parse(rest ? rest : "", &cards->vram.mib, err);
    }
    if (string_equal(name, "mps") || string_equal(name, "shard"))
        return error_set(err, ERROR_REFUSED, "for a part of a card, use 'gpulot submit --share'");
    /* A site's name for its cards must not leave the job with none. */
    if (strcasestr(name, "gpu") || !pbs_name_is_plain(name))
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is no generic resource here; cards are gpu[:TYPE][:N]", name);
    if (strcasecmp(name, "none") == 0)
        cards->declined = true;
    else
        batch_warn(diags, option->line,
                   "the generic resource '%.80s' is not known here, and is ignored", name);
    return 0;
}

static int read_gres(struct slurm_cards *cards, const struct batch_option *option,
                     struct batch_diagnostics *diags, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(option->value);
    int64_t count = 0;
    for (char *rest = copy, *item; *option->value && (item = strsep(&rest, ","));) {
        if (read_gres_item(cards, option, item, &count, diags, err) < 0)
            return -1;
    }
    if (count && cards->per_node && count != cards->per_node)
        batch_warn(diags, option->line,
                   "--gres and --gpus-per-node give different counts, and that of --gres is taken");
    cards->per_node = count ? count : cards->per_node;
    return 0;
}

int slurm_cards_read(struct slurm_cards *cards, const struct batch_options *options,
                     struct batch_diagnostics *diags)
{
    const struct {
        const char *name;
        int64_t *count;
    } counts[] = {{"gpus", &cards->total},
                  {"gpus-per-task", &cards->per_task},
                  {"gpus-per-node", &cards->per_node},
                  {"gres", NULL}};
    int result = slurm_option_count(options, "ntasks-per-gpu", 1, &cards->tasks_per_gpu, diags);
    for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
        const struct batch_option *option = batch_option_find(options, counts[i].name);
        struct error err;
        if (!option)
            continue;
        cards->line = cards->line ? cards->line : option->line;
        if ((counts[i].count ? read_typed_count(cards, option->value, counts[i].count, &err)
                             : read_gres(cards, option, diags, &err)) < 0)
            result = slurm_option_refuse(option, &err, diags);
    }
    cards->declined = cards->declined && !cards->total && !cards->per_node && !cards->per_task;
    return result;
}

int slurm_cards_refuse(const struct slurm_cards *cards, struct batch_diagnostics *diags,
                       const char *problem)
{
    return batch_refuse(diags, cards->line, "Invalid generic resource (gres) specification: %s",
                        problem);
}

static int settle_per_task(const struct slurm_cards *cards, int64_t *tasks, int64_t *tasks_per_node,
                           struct batch_diagnostics *diags)
{
    if (cards->total % cards->per_task ||
        (cards->total && *tasks && *tasks * cards->per_task != cards->total))
        return slurm_cards_refuse(cards, diags,
                                  "--gpus is not --gpus-per-task times the number of tasks");
    *tasks = cards->total ? cards->total / cards->per_task : *tasks;
    if (cards->per_node && !*tasks_per_node && *tasks)
        *tasks_per_node = MAX(cards->per_node / cards->per_task, 1);
    if (cards->per_node && MAX(*tasks_per_node, 1) * cards->per_task > cards->per_node)
        batch_warn(diags, cards->line,
                   "--gpus-per-task needs %" PRId64
                   " cards on a node, which are taken in place of %" PRId64,
                   MAX(*tasks_per_node, 1) * cards->per_task, cards->per_node);
    return 0;
}

int slurm_cards_settle(struct slurm_cards *cards, int64_t *tasks, int64_t *tasks_per_node,
                       struct batch_diagnostics *diags)
{
    if (cards->per_task && cards->tasks_per_gpu)
        return slurm_cards_refuse(cards, diags,
                                  "--gpus-per-task is mutually exclusive with --ntasks-per-gpu");
    if (!cards->tasks_per_gpu)
        return cards->per_task ? settle_per_task(cards, tasks, tasks_per_node, diags) : 0;
    if (!cards->total && !cards->per_node && (!*tasks || *tasks % cards->tasks_per_gpu))
        return slurm_cards_refuse(
            cards, diags, "--ntasks-per-gpu needs a count of cards, or of tasks that it divides");
    int64_t on_a_node = cards->per_node * cards->tasks_per_gpu;
    if (on_a_node && *tasks_per_node && *tasks_per_node != on_a_node)
        batch_warn(diags, cards->line,
                   "--ntasks-per-gpu makes %" PRId64
                   " tasks on a node, in place of --ntasks-per-node's %" PRId64,
                   on_a_node, *tasks_per_node);
    if (on_a_node)
        *tasks_per_node = on_a_node;
    else if (!cards->total)
        cards->total = *tasks / cards->tasks_per_gpu;
    if (cards->total && !*tasks)
        *tasks = cards->total * cards->tasks_per_gpu;
    return 0;
}

void slurm_cards_clear(struct slurm_cards *cards)
{
    strings_clear(&cards->types);
}
