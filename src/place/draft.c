#include "place/draft.h"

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

void draft_begin(struct draft *draft, const struct pool *pool, const struct request *request)
{
    *draft = (struct draft){
        .pool = pool,
        .request = request,
        .copies = xcalloc(pool->host_count, sizeof *draft->copies),
        .claimed = xcalloc(pool->host_count, sizeof *draft->claimed),
    };
    const struct task_group *groups = request->groups;
    int64_t spare[REQUEST_MAX_GROUPS] = {0};
    for (size_t i = 0; request->group_count > 1 && i < request->group_count; i++) {
        struct ask ask = ask_make(pool, request, &groups[i]);
        spare[i] = draft_room(draft, &ask) - groups[i].count;
        size_t at = i;
        for (; at > 0; at--) {
            size_t before = draft->order[at - 1];
            if (!harder(&groups[i], spare[i], &groups[before], spare[before]))
                break;
            draft->order[at] = before;
        }
        draft->order[at] = i;
    }
}

void draft_clear(struct draft *draft)
{
    for (size_t i = 0; draft->copies && i < draft->pool->host_count; i++)
        host_free(draft->copies[i]);
    free(draft->copies);
    free(draft->claimed);
    grant_clear(&draft->grant);
    *draft = (struct draft){0};
}

const struct host *draft_host(const struct draft *draft, const struct task_group *group,
                              size_t place)
{
    if (group->arrangement == TASKS_ON_DISTINCT_HOSTS && draft->claimed[place])
        return NULL;
    return draft->copies[place] ? draft->copies[place] : draft->pool->hosts[place];
}

struct host *draft_add(struct draft *draft, const struct ask *ask, const struct host *host,
                       const struct candidate *cards)
{
    const struct task_group *group = ask->group;
    offer_record(ask, host, cards, &draft->grant);
    struct host *copy = host_copy(host);
    copy->used_cpu_milli += group->cpu_milli;
    copy->used_ram_mib += group->ram_mib;
    for (int i = 0; i < group->gpus; i++) {
        struct unit *unit = &copy->units[cards[i].unit - host->units];
        *ARRAY_PUSH(unit->holds, unit->hold_count) = (struct hold){"", cards[i].take, 0};
        copy->job_vendor = (int)unit->gpu->vendor;
        for (size_t j = (size_t)unit->bank; j < copy->unit_count; j++)
            copy->units[j].in_job |= copy->units[j].bank == unit->bank;
    }
    host_refresh(copy);
    draft->claimed[host->place] |= group->arrangement == TASKS_ON_DISTINCT_HOSTS;
    struct host *replaced = draft->copies[host->place];
    draft->copies[host->place] = copy;
    return replaced;
}

void draft_undo(struct draft *draft, const struct task_group *group, size_t place,
                struct host *replaced)
{
    host_free(draft->copies[place]);
    draft->copies[place] = replaced;
    if (group->arrangement == TASKS_ON_DISTINCT_HOSTS)
        draft->claimed[place] = false;
    draft->grant.task_count--;
    draft->grant.gpu_count -= (size_t)group->gpus;
}

void draft_finish(const struct draft *draft, struct grant *grant)
{
    const struct grant *from = &draft->grant;
    grant->max_tenants = from->max_tenants;
    for (int group = 0; group < (int)draft->request->group_count; group++) {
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

/* The most cards that one job could take: one from each bank, all of one vendor. */
static int64_t most_cards(struct ask *ask, const struct host *host)
{
    struct candidate candidates[HOST_MAX_UNITS];
    bool counted[HOST_MAX_UNITS] = {0};
    int64_t by_vendor[VENDOR_AMD + 1] = {0};
    size_t count = fit_candidates(ask, host, candidates);
    for (size_t i = 0; i < count; i++) {
        const struct unit *unit = candidates[i].unit;
        by_vendor[unit->gpu->vendor] += !counted[unit->bank];
        counted[unit->bank] = true;
    }
    return MAX(by_vendor[VENDOR_NVIDIA], by_vendor[VENDOR_AMD]);
}

int64_t draft_host_room(struct ask *ask, const struct host *host)
{
    const struct task_group *group = ask->group;
    struct scorer scorer = scorer_binpack();
    struct offer offer;
    if (!offer_make(ask, &scorer, host, &offer))
        return 0;
    int64_t room = group->gpus ? most_cards(ask, host) / group->gpus : REQUEST_MAX_TASKS;
    if (group->cpu_milli)
        room = MIN(room, host->free_cpu_milli / group->cpu_milli);
    if (group->ram_mib)
        room = MIN(room, host->free_ram_mib / group->ram_mib);
    return room;
}

int64_t draft_room(const struct draft *draft, struct ask *ask)
{
    enum arrangement arrangement = ask->group->arrangement;
    int64_t total = 0;
    for (size_t i = 0; i < draft->pool->host_count; i++) {
        const struct host *host = draft_host(draft, ask->group, i);
        int64_t room = host ? draft_host_room(ask, host) : 0;
        if (arrangement == TASKS_ON_ONE_HOST)
            total = MAX(total, room);
        else
            total += arrangement == TASKS_ON_DISTINCT_HOSTS ? room > 0 : room;
    }
    return total;
}
