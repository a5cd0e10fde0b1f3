#include "slurm/step.h"

#include "base/alloc.h"
#include "batch/spread.h"

struct candidate {
    size_t node;
    bool required, idle;
    int64_t room; /* for tasks */
    int64_t free_cpus;
    uint64_t free_cards;
};

static bool takes_all_cards(const struct slurm_step_request *request)
{
    return !request->gpus && !request->gpus_per_node && !request->gpus_per_task &&
           !request->declines_gpus;
}

static struct candidate judge(const struct slurm_step_request *request,
                              const struct batch_node *node, struct slurm_use used,
                              uint64_t unsuited)
{
    uint64_t all_cards = (node->gpu_count ? UINT64_MAX >> (64 - node->gpu_count) : 0) & ~unsuited;
    struct candidate candidate = {.required = strings_contain(&request->required, node->name),
                                  .idle = !used.tasks,
                                  .free_cpus = node->cpus - (request->overlaps ? 0 : used.cpus),
                                  .free_cards = all_cards & ~(request->overlaps ? 0 : used.cards)};
    int64_t cards = __builtin_popcountll(candidate.free_cards),
            cpus_per_task = MAX(request->cpus_per_task, 1);
    if (strings_contain(&request->excluded, node->name) ||
        candidate.free_cpus < (request->exact ? cpus_per_task : node->cpus) ||
        (takes_all_cards(request) && candidate.free_cards != all_cards) ||
        cards < MAX(request->gpus_per_node, request->gpus > 0))
        return candidate;
    candidate.room = request->overcommits
                         ? SLURM_TASKS_PER_NODE_MOST
                         : MIN(candidate.free_cpus / cpus_per_task, SLURM_TASKS_PER_NODE_MOST);
    if (request->tasks_per_node)
        candidate.room = MIN(candidate.room, request->tasks_per_node);
    if (request->gpus_per_task)
        candidate.room = MIN(candidate.room, cards / request->gpus_per_task);
    return candidate;
}

static int compare_order(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    return (first->node > second->node) - (first->node < second->node);
}

/* The required nodes come first, and those with no room last. */
static int compare_candidates(const void *a, const void *b, void *prefers_room)
{
    const struct candidate *candidates[] = {a, b};
    int64_t keys[2][4];
    for (size_t i = 0; i < 2; i++) {
        keys[i][0] = candidates[i]->required;
        keys[i][1] = *(bool *)prefers_room ? candidates[i]->room : candidates[i]->room > 0;
        keys[i][2] = *(bool *)prefers_room ? __builtin_popcountll(candidates[i]->free_cards) : 0;
        keys[i][3] = candidates[i]->idle;
    }
    for (size_t i = 0; i < ARRAY_LEN(keys[0]); i++) {
        if (keys[0][i] != keys[1][i])
            return keys[0][i] > keys[1][i] ? -1 : 1;
    }
    return compare_order(a, b);
}

static uint64_t first_cards(uint64_t cards, int64_t count)
{
    uint64_t taken = 0;
    for (; cards && count > 0; count--, cards &= cards - 1)
        taken |= cards & -cards;
    return taken;
}

/* `chosen` has one for each of the step's nodes. */
static bool fill(const struct slurm_step_request *request, struct candidate *chosen,
                 struct slurm_use *got)
{
    size_t count = (size_t)request->nodes;
    qsort(chosen, count, sizeof *chosen, compare_order);
    AUTO_FREE int64_t *caps = xcalloc(count, sizeof *caps), *tasks = xcalloc(count, sizeof *tasks),
                      *gpus = xcalloc(count, sizeof *gpus);
    for (size_t i = 0; i < count; i++)
        caps[i] = chosen[i].room;
    if (!batch_deal(request->tasks, caps, count, tasks))
        return false;
    for (size_t i = 0; i < count; i++)
        caps[i] = __builtin_popcountll(chosen[i].free_cards);
    if (request->gpus && !request->gpus_per_task && !batch_deal(request->gpus, caps, count, gpus))
        return false;

    for (size_t i = 0; i < count; i++) {
        int64_t cards =
            MAX(MAX(gpus[i], request->gpus_per_node), tasks[i] * request->gpus_per_task);
        int64_t cpus = request->exact ? tasks[i] * MAX(request->cpus_per_task, 1) : INT64_MAX;
        got[chosen[i].node] =
            (struct slurm_use){tasks[i], MIN(cpus, chosen[i].free_cpus),
                               takes_all_cards(request) ? chosen[i].free_cards
                                                        : first_cards(chosen[i].free_cards, cards)};
    }
    return true;
}

bool slurm_step_place(const struct slurm_step_request *request, const struct batch_node *nodes,
                      const struct slurm_use *used, size_t count, struct slurm_use *got)
{
    AUTO_FREE struct candidate *candidates = xcalloc(count, sizeof *candidates);
    for (size_t i = 0; i < count; i++) {
        candidates[i] =
            judge(request, &nodes[i], used[i], request->unsuited ? request->unsuited[i] : 0);
        candidates[i].node = i;
        got[i] = (struct slurm_use){0};
    }
    /* If it names more nodes than it takes, it takes some of those. */
    for (size_t i = 0; request->required.count > (size_t)request->nodes && i < count; i++) {
        candidates[i].room = candidates[i].required ? candidates[i].room : 0;
        candidates[i].required = false;
    }
    for (int turn = 0; turn < 2 && (size_t)request->nodes <= count; turn++) {
        qsort_r(candidates, count, sizeof *candidates, compare_candidates, &(bool){turn == 1});
        if (fill(request, candidates, got))
            return true;
    }
    return false;
}

void slurm_step_number_tasks(const struct slurm_use *got, size_t count, int64_t run_length,
                             size_t *node_of)
{
    int64_t length = run_length ? run_length : SLURM_TASKS_PER_NODE_MOST;
    for (int64_t first = 0; first < SLURM_TASKS_PER_NODE_MOST; first += length) {
        for (size_t node = 0; node < count; node++) {
            for (int64_t task = first; task < MIN(first + length, got[node].tasks); task++)
                *node_of++ = node;
        }
    }
}
