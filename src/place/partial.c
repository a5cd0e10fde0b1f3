#include "place/partial.h"

#include "base/alloc.h"

/* Whether `a` has less freedom than `b`, and so should choose first. */
static bool harder(const struct task_group *a, int64_t a_spare, const struct task_group *b,
                   int64_t b_spare)
{
    if ((a->hosts.count == 1) != (b->hosts.count == 1))
        return a->hosts.count == 1;
    if (!a->gpus != !b->gpus)
        return a->gpus > 0;
    return a_spare < b_spare;
}

void partial_begin(struct partial *partial, const struct pool *pool, const struct request *request)
{
    *partial = (struct partial){
        .pool = pool,
        .request = request,
        .copies = xcalloc(pool->host_count, sizeof *partial->copies),
        .claimed = xcalloc(pool->host_count, sizeof *partial->claimed),
    };
    const struct task_group *groups = request->groups;
    int64_t spare[REQUEST_MAX_GROUPS] = {0};
    for (size_t i = 0; request->group_count > 1 && i < request->group_count; i++) {
        struct ask ask = ask_make(pool, request, &groups[i]);
        spare[i] = partial_room(partial, &ask) - groups[i].count;
        size_t at = i;
        for (; at > 0; at--) {
            size_t before = partial->order[at - 1];
            if (!harder(&groups[i], spare[i], &groups[before], spare[before]))
                break;
            partial->order[at] = before;
        }
        partial->order[at] = i;
    }
}

void partial_clear(struct partial *partial)
{
    for (size_t i = 0; partial->copies && i < partial->pool->host_count; i++)
        host_free(partial->copies[i]);
    free(partial->copies);
    free(partial->claimed);
    grant_clear(&partial->grant);
    *partial = (struct partial){0};
}

const struct host *partial_host(const struct partial *partial, const struct task_group *group,
                                size_t place)
{
    if (group->arrangement == TASKS_ON_DISTINCT_HOSTS && partial->claimed[place])
        return NULL;
    return partial->copies[place] ? partial->copies[place] : partial->pool->hosts[place];
}

struct host *partial_add(struct partial *partial, const struct ask *ask, const struct host *host,
                         const struct candidate *cards)
{
    const struct task_group *group = ask->group;
    host_candidate_record(ask, host, cards, &partial->grant);
    struct host *copy = host_copy(host);
    copy->used_cpu_milli += group->cpu_milli;
    copy->used_ram_mib += group->ram_mib;
    for (int i = 0; i < group->gpus; i++) {
        struct unit *unit = &copy->units[cards[i].unit - host->units];
        *ARRAY_PUSH(unit->holds, unit->hold_count) = (struct hold){"", cards[i].take, 0};
        copy->job_family = (int)unit_family(unit);
        for (size_t j = (size_t)unit->bank; j < copy->unit_count; j++)
            copy->units[j].in_job |= copy->units[j].bank == unit->bank;
    }
    host_refresh(copy);
    partial->claimed[host->place] |= group->arrangement == TASKS_ON_DISTINCT_HOSTS;
    struct host *replaced = partial->copies[host->place];
    partial->copies[host->place] = copy;
    return replaced;
}

void partial_undo(struct partial *partial, const struct task_group *group, size_t place,
                  struct host *replaced)
{
    host_free(partial->copies[place]);
    partial->copies[place] = replaced;
    if (group->arrangement == TASKS_ON_DISTINCT_HOSTS)
        partial->claimed[place] = false;
    partial->grant.task_count--;
    partial->grant.gpu_count -= (size_t)group->gpus;
}

void partial_finish(const struct partial *partial, struct grant *grant)
{
    const struct grant *from = &partial->grant;
    grant->max_tenants = from->max_tenants;
    for (int group = 0; group < (int)partial->request->group_count; group++) {
        for (size_t task = 0, gpu = 0; task < from->task_count; task++) {
            bool ours = from->tasks[task].group == group;
            for (; gpu < from->gpu_count && from->gpus[gpu].task == (int)task; gpu++) {
                if (!ours)
                    continue;
                struct grant_gpu *copy = ARRAY_PUSH(grant->gpus, grant->gpu_count);
                *copy = from->gpus[gpu];
                copy->task = (int)grant->task_count;
            }
            if (ours)
                *ARRAY_PUSH(grant->tasks, grant->task_count) = from->tasks[task];
        }
    }
}

/* The most cards that one job could take: one from each bank, all of one family. */
static int64_t most_cards(struct ask *ask, const struct host *host)
{
    struct candidate candidates[HOST_MAX_UNITS];
    bool counted[HOST_MAX_UNITS] = {0};
    int64_t by_family[FAMILY_COUNT] = {0}, most = 0;
    size_t count = fit_candidates(ask, host, candidates);
    for (size_t i = 0; i < count; i++) {
        const struct unit *unit = candidates[i].unit;
        by_family[unit_family(unit)] += !counted[unit->bank];
        most = MAX(most, by_family[unit_family(unit)]);
        counted[unit->bank] = true;
    }
    return most;
}

int64_t partial_host_room(struct ask *ask, const struct host *host)
{
    const struct task_group *group = ask->group;
    struct scorer scorer = scorer_binpack();
    struct host_candidate result;
    if (!host_candidate_make(ask, &scorer, host, &result))
        return 0;
    int64_t room = group->gpus ? most_cards(ask, host) / group->gpus : REQUEST_MAX_TASKS;
    if (group->cpu_milli)
        room = MIN(room, host->free_cpu_milli / group->cpu_milli);
    if (group->ram_mib)
        room = MIN(room, host->free_ram_mib / group->ram_mib);
    return room;
}

int64_t partial_room(const struct partial *partial, struct ask *ask)
{
    enum arrangement arrangement = ask->group->arrangement;
    int64_t total = 0;
    for (size_t i = 0; i < partial->pool->host_count; i++) {
        const struct host *host = partial_host(partial, ask->group, i);
        int64_t room = host ? partial_host_room(ask, host) : 0;
        if (arrangement == TASKS_ON_ONE_HOST)
            total = MAX(total, room);
        else
            total += arrangement == TASKS_ON_DISTINCT_HOSTS ? room > 0 : room;
    }
    return total;
}
