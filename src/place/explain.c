#include "place/explain.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "place/partial.h"
#include "place/pins.h"
#include "place/place.h"
#include "place/reason_text.h"

#define REFUSAL_MAX_CARDS 16
#define WAIT_MAX_CARDS 8
#define MAX_HOSTS 8

/* Whether one unit fits one task. */
struct finding {
    const struct host *host;
    const struct unit *unit;
    enum obstacle obstacle;
    struct take take;
};

/* How well one group fits the hosts that it may use. */
struct analysis {
    struct ask ask;
    struct finding *findings;
    size_t count;
    size_t host_count;
    const struct host *best; /* the host where most units fit, or NULL if there is none */
    int fitting;             /* how many fit on that host */
    const struct host *most_cpu, *most_ram;
};

static void examine(struct ask *ask, const struct host *host, struct finding *findings)
{
    const struct card_needs *cards = &ask->group->cards;
    int pin_of[HOST_MAX_UNITS];
    bool resolved = pins_resolve(host, cards, pin_of, NULL) == 0;
    for (size_t i = 0; i < host->unit_count; i++) {
        struct finding *finding = &findings[i];
        *finding = (struct finding){.host = host, .unit = &host->units[i]};
        bool unpinned = cards->pins.count && (!resolved || pin_of[i] == UNKNOWN);
        finding->obstacle =
            unpinned ? OBSTACLE_NOT_PINNED : fit_unit(ask, host, finding->unit, &finding->take);
    }
}

/* Adds why a host does not suit. The host is not one that pool_confine excluded. */
static void add_host_unsuited(const struct ask *ask, const struct host *host, struct text *words)
{
    const struct task_group *group = ask->group;
    const char *refusal = request_refusal(ask->request, host->node->name);
    AUTO_FREE char *hosts = strings_join(&group->hosts, " or ");
    if (group->hosts.count && !strings_contain(&group->hosts, host->node->name))
        text_addf(words, "is not on host %.200s", hosts);
    else if (refusal)
        text_addf(words, "refused the job: %s", refusal);
    else
        constraint_explain(fit_failed_constraint(&group->cards, host->node, NULL, NULL), host->node,
                           NULL, NULL, words);
}

/* The hosts that the group asks for, and that have refused it, fail its tests or are closed. */
static void add_hosts_in_way(const struct ask *ask, const char *separator, struct text *reason)
{
    const struct strings *names = &ask->group->hosts;
    size_t listed = 0;
    for (size_t i = 0; i < ask->pool->host_count; i++) {
        const struct host *host = ask->pool->hosts[i];
        bool suits = fit_host_suits(ask, host);
        if (host->excluded || (names->count && !strings_contain(names, host->node->name)) ||
            (suits && !host->closed) || listed++ >= MAX_HOSTS)
            continue;
        text_separate(reason, separator);
        text_addf(reason, "%s %s", host->node->name, suits ? host->closed : "");
        if (!suits)
            add_host_unsuited(ask, host, reason);
    }
    if (listed > MAX_HOSTS)
        text_addf(reason, "%sand %zu more hosts", separator, listed - MAX_HOSTS);
}

static struct analysis analysis_make(const struct pool *pool, const struct request *request,
                                     const struct task_group *group)
{
    struct analysis analysis = {.ask = ask_make(pool, request, group),
                                .findings = xcalloc(pool->unit_count, sizeof *analysis.findings)};
    for (size_t i = 0; i < pool->host_count; i++) {
        const struct host *host = pool->hosts[i];
        if (host->closed || !fit_host_suits(&analysis.ask, host))
            continue;
        analysis.host_count++;
        examine(&analysis.ask, host, &analysis.findings[analysis.count]);
        int fitting = 0;
        for (size_t j = 0; j < host->unit_count; j++)
            fitting += analysis.findings[analysis.count++].obstacle == OBSTACLE_NONE;
        if (!analysis.best || fitting > analysis.fitting) {
            analysis.best = host;
            analysis.fitting = fitting;
        }
        if (!analysis.most_cpu || host->free_cpu_milli > analysis.most_cpu->free_cpu_milli)
            analysis.most_cpu = host;
        if (!analysis.most_ram || host->free_ram_mib > analysis.most_ram->free_ram_mib)
            analysis.most_ram = host;
    }
    return analysis;
}

static void analysis_clear(struct analysis *analysis)
{
    free(analysis->findings);
}
#define AUTO_ANALYSIS AUTO(analysis_clear)

/* The first group that does not fit even alone, or NULL. */
static const struct task_group *failing_group(const struct pool *pool,
                                              const struct request *request)
{
    for (size_t i = 0; i < request->group_count; i++) {
        struct request alone = *request;
        alone.groups = &request->groups[i];
        alone.group_count = 1;
        if (!place_fits(pool, &alone))
            return alone.groups;
    }
    return NULL;
}

static bool one_task_fits(const struct analysis *analysis)
{
    struct task_group task = *analysis->ask.group;
    struct request alone = *analysis->ask.request;
    task.count = 1;
    alone.groups = &task;
    alone.group_count = 1;
    return place_fits(analysis->ask.pool, &alone);
}

/* Each add_..._shortage says what the group lacks, and is false if that is not the trouble. `state`
 * is " free" in a wait, and "" in a refusal. */
static bool add_host_shortage(const struct analysis *analysis, const char *state,
                              struct text *reason)
{
    const struct task_group *group = analysis->ask.group;
    if (!analysis->best) {
        if (group->hosts.count == 1 && !pool_host(analysis->ask.pool, group->hosts.items[0]))
            text_addf(reason, "there is no host named '%.80s' to run on", group->hosts.items[0]);
        else
            text_add(reason, "there is no host to run on");
        return true;
    }
    bool together = analysis->host_count == 1 ? group->arrangement != TASKS_ON_DISTINCT_HOSTS
                                              : group->arrangement == TASKS_ON_ONE_HOST;
    int64_t tasks = together ? group->count : 1;
    const char *most = analysis->host_count > 1 ? ", the most of any host" : "";
    const struct host *host = analysis->most_cpu;
    if (group->cpu_milli && group->cpu_milli > host->free_cpu_milli / tasks) {
        text_addf(reason, "needs %s CPU%s, and %s has %s%s%s",
                  milli_label(group->cpu_milli * tasks).text,
                  group->cpu_milli * tasks == 1000 ? "" : "s", host->node->name,
                  milli_label(MAX(host->free_cpu_milli, 0)).text, state, most);
        return true;
    }
    host = analysis->most_ram;
    if (group->ram_mib && group->ram_mib > host->free_ram_mib / tasks) {
        text_addf(reason, "needs %" PRId64 " MiB of RAM, and %s has %" PRId64 " MiB%s%s",
                  group->ram_mib * tasks, host->node->name, MAX(host->free_ram_mib, 0), state,
                  most);
        return true;
    }
    return false;
}

static bool add_task_shortage(struct analysis *analysis, const char *state, struct text *reason)
{
    const struct task_group *group = analysis->ask.group;
    if (group->count == 1 || !one_task_fits(analysis))
        return false;
    AUTO_PARTIAL struct partial partial;
    partial_begin(&partial, analysis->ask.pool, analysis->ask.request);
    int64_t room = partial_room(&partial, &analysis->ask);
    bool distinct = group->arrangement == TASKS_ON_DISTINCT_HOSTS;
    text_addf(reason, "needs %d %s", group->count, distinct ? "hosts" : "tasks");
    if (group->gpus) {
        text_add(reason, ", each with ");
        reason_add_need(group, reason);
    }
    if (group->arrangement == TASKS_ON_ONE_HOST)
        text_add(reason, ", on one host");
    if (room >= group->count)
        text_addf(reason, ", and the%s cards do not divide that way", state);
    else if (distinct)
        text_addf(reason, ", and only %" PRId64 " ha%s that%s", room, room == 1 ? "s" : "ve",
                  state);
    else
        text_addf(reason, ", and there is%s room for only %" PRId64, state, room);
    return true;
}

/* Why cards that each fit do not make a set. */
static const char *set_trouble(const struct analysis *analysis)
{
    const struct card_needs *cards = &analysis->ask.group->cards;
    struct ask ask = analysis->ask;
    if (!fit_host(&ask, analysis->best))
        return "it lacks the CPUs or the RAM";
    if (cards->nvlink && cards->same_model)
        return "too few of one model are linked (--same-model, --nvlink)";
    if (cards->nvlink)
        return "too few of them are linked (--nvlink)";
    if (cards->same_model)
        return "they are of different models (--same-model)";
    bool fits[FAMILY_COUNT] = {0};
    for (const struct finding *it = analysis->findings; it < analysis->findings + analysis->count;
         it++)
        fits[unit_family(it->unit)] |= it->host == analysis->best && it->obstacle == OBSTACLE_NONE;
    if (fits[FAMILY_AMD] && (fits[FAMILY_NVIDIA] || fits[FAMILY_MIG]))
        return "a job's cards on a host must be of one vendor";
    if (fits[FAMILY_NVIDIA] && fits[FAMILY_MIG])
        return "CUDA cannot use whole cards and MIG slices together";
    return "some are compute instances that share one GPU instance's memory";
}

static void add_card_shortage(const struct analysis *analysis, bool waiting, struct text *reason)
{
    const struct task_group *group = analysis->ask.group;
    const struct host *host = analysis->best;
    int fitting = analysis->fitting;
    text_add(reason, "needs ");
    reason_add_need(group, reason);
    if (fitting == 0 && (waiting || analysis->host_count > 1))
        text_add(reason, !waiting              ? ", and no card suits"
                         : analysis->ask.share ? ", and none has room"
                                               : ", and none is free");
    else if (waiting)
        text_addf(reason, ", and %d %s free%s%s", fitting, fitting == 1 ? "is" : "are",
                  analysis->host_count > 1 ? " on " : "",
                  analysis->host_count > 1 ? host->node->name : "");
    else if ((size_t)fitting == host->unit_count)
        text_addf(reason, ", and %s has %s%d", host->node->name,
                  fitting < group->gpus ? "only " : "", fitting);
    else if (fitting == 0)
        text_addf(reason, ", and no card on %s suits", host->node->name);
    else
        text_addf(reason, ", and %d of the %zu on %s suit%s", fitting, host->unit_count,
                  host->node->name, fitting == 1 ? "s" : "");
    if (fitting >= group->gpus)
        text_addf(reason, ", but %s", set_trouble(analysis));
    else if (fitting > 0 && analysis->host_count > 1)
        text_add(reason, ", the most of any host");
}

static bool add_no_cards(const struct analysis *analysis, struct text *reason)
{
    if (!analysis->best || analysis->count > 0 || analysis->ask.group->gpus == 0)
        return false;
    const struct node *node = analysis->best->node;
    text_add(reason, "needs ");
    reason_add_need(analysis->ask.group, reason);
    if (analysis->host_count > 1)
        text_add(reason, ", and no host has a GPU");
    else
        text_addf(reason, ", and %s has no GPU", node->name);
    if (*node->driver_problem)
        text_addf(reason, ": %s", node->driver_problem);
    return true;
}

/* Pins are bad if they resolve on no host. Prefer the error from a host that has those cards. */
static bool add_bad_pin(const struct analysis *analysis, struct text *reason)
{
    const struct pool *pool = analysis->ask.pool;
    struct error shown = {0};
    for (size_t i = 0; i < pool->host_count; i++) {
        int pin_of[HOST_MAX_UNITS];
        struct error err = {0};
        if (pool->hosts[i]->closed || !fit_host_suits(&analysis->ask, pool->hosts[i]))
            continue;
        if (pins_resolve(pool->hosts[i], &analysis->ask.group->cards, pin_of, &err) == 0)
            return false;
        if (shown.kind != ERROR_INVALID)
            shown = err;
    }
    text_add(reason, shown.text);
    return true;
}

static void add_finding(const struct analysis *analysis, const struct finding *finding,
                        struct text *reason)
{
    reason_add_label(analysis->ask.pool, finding->host, finding->unit, reason);
    text_add(reason, ": ");
    reason_add_obstacle(&analysis->ask, finding->host, finding->unit, finding->obstacle,
                        &finding->take, reason);
}

static void add_refused_cards(const struct analysis *analysis, struct text *reason)
{
    /* When each card suits and no set does, the user needs to see them all. */
    bool no_set = analysis->fitting >= analysis->ask.group->gpus && !one_task_fits(analysis);
    size_t listed = 0;
    for (const struct finding *it = analysis->findings; it < analysis->findings + analysis->count;
         it++) {
        if (it->obstacle == OBSTACLE_NOT_PINNED || (it->obstacle == OBSTACLE_NONE && !no_set) ||
            listed++ >= REFUSAL_MAX_CARDS)
            continue;
        text_add(reason, "\n  ");
        if (it->obstacle != OBSTACLE_NONE) {
            add_finding(analysis, it, reason);
            continue;
        }
        reason_add_label(analysis->ask.pool, it->host, it->unit, reason);
        text_add(reason, ": suits by itself");
    }
    if (listed > REFUSAL_MAX_CARDS)
        text_addf(reason, "\n  and %zu more", listed - REFUSAL_MAX_CARDS);
}

static void add_groups_clash(const struct request *request, const char *state, struct text *reason)
{
    text_addf(reason,
              "its %zu groups of tasks, with %" PRId64
              " card%s in all, each fit alone but not together in the%s cards, CPUs and RAM",
              request->group_count, request_gpus(request), plural(request_gpus(request)), state);
}

/* Returns whether single cards are to blame. */
static bool add_shortage(struct analysis *analysis, bool waiting, struct text *reason)
{
    const char *state = waiting ? " free" : "";
    if (add_host_shortage(analysis, state, reason) || add_no_cards(analysis, reason) ||
        add_bad_pin(analysis, reason))
        return false;
    if (!add_task_shortage(analysis, state, reason))
        add_card_shortage(analysis, waiting, reason);
    return true;
}

bool place_could_ever(const struct pool *pool, const struct request *request, struct text *reason)
{
    AUTO_POOL struct pool *empty = pool_emptied(pool);
    if (place_fits(empty, request))
        return true;
    if (!reason)
        return false;
    const struct task_group *group = failing_group(empty, request);
    if (!group) {
        add_groups_clash(request, "", reason);
        return false;
    }
    AUTO_ANALYSIS struct analysis analysis = analysis_make(empty, request, group);
    if (add_shortage(&analysis, false, reason) && group->gpus > 0)
        add_refused_cards(&analysis, reason);
    add_hosts_in_way(&analysis.ask, "\n  ", reason);
    return false;
}

static bool outsiders_in_way(const struct analysis *analysis, const struct finding *finding)
{
    return finding->obstacle == OBSTACLE_OUTSIDER ||
           (finding->obstacle == OBSTACLE_MEMORY_TAKEN &&
            finding->take.memory_mib <= finding->unit->free_mib &&
            fit_outsiders(&analysis->ask, finding->host, finding->unit).outside_mib > 0);
}

static void add_busy_cards(const struct analysis *analysis, struct text *reason)
{
    size_t listed = 0;
    bool outsiders = false;
    const struct host *driver_named = NULL;
    /* List outside processes first: jobs will end, but the user may not know of those. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < analysis->count; i++) {
            const struct finding *finding = &analysis->findings[i];
            bool outsider = outsiders_in_way(analysis, finding);
            if (!obstacle_passes(finding->obstacle) || outsider != (pass == 0) ||
                finding->host == driver_named)
                continue;
            outsiders |= outsider;
            if (finding->obstacle == OBSTACLE_DRIVER_DOWN)
                driver_named = finding->host;
            if (listed++ >= WAIT_MAX_CARDS)
                continue;
            text_add(reason, "; ");
            add_finding(analysis, finding, reason);
        }
    }
    if (listed > WAIT_MAX_CARDS)
        text_addf(reason, "; and %zu more", listed - WAIT_MAX_CARDS);
    if (outsiders)
        text_add(reason, "; --ignore-outsiders overrides processes outside gpulot");
}

void place_explain_wait(const struct pool *pool, const struct request *request, struct text *reason)
{
    const struct task_group *group = failing_group(pool, request);
    if (!group && place_fits(pool, request)) {
        text_add(reason, "it fits now");
        return;
    }
    if (!group) {
        add_groups_clash(request, " free", reason);
        return;
    }
    AUTO_ANALYSIS struct analysis analysis = analysis_make(pool, request, group);
    AUTO_TEXT struct text hosts = {0};
    add_hosts_in_way(&analysis.ask, "; ", &hosts);
    bool hosts_say_all = hosts.length && !analysis.best;
    if (!hosts_say_all && add_shortage(&analysis, true, reason) && group->gpus > 0)
        add_busy_cards(&analysis, reason);
    text_addf(reason, "%s%s", hosts.length && !hosts_say_all ? "; " : "", text_get(&hosts));
}

static void fill_verdict(const struct ask *ask, const struct finding *finding,
                         struct verdict *verdict)
{
    enum unit_fit fit = finding->obstacle == OBSTACLE_NONE   ? UNIT_FITS
                        : obstacle_passes(finding->obstacle) ? UNIT_BUSY
                                                             : UNIT_UNSUITED;
    AUTO_TEXT struct text label = {0}, words = {0};
    if (fit_host_suits(ask, finding->host) || finding->host->excluded) {
        reason_add_obstacle(ask, finding->host, finding->unit, finding->obstacle, &finding->take,
                            &words);
    } else {
        fit = UNIT_UNSUITED;
        add_host_unsuited(ask, finding->host, &words);
    }
    if (verdict->gpu && verdict->fit <= fit)
        return;
    *verdict = (struct verdict){.node = finding->host->node,
                                .gpu = finding->unit->gpu,
                                .slice = finding->unit->slice,
                                .fit = fit};
    reason_add_label(ask->pool, finding->host, finding->unit, &label);
    STRING_COPY(verdict->label, text_get(&label));
    STRING_COPY(verdict->words, text_get(&words));
}

struct verdict *place_verdicts(const struct pool *pool, const struct request *request,
                               size_t *count)
{
    struct verdict *verdicts = xcalloc(pool->unit_count, sizeof *verdicts);
    AUTO_FREE struct finding *findings = xcalloc(pool->unit_count, sizeof *findings);
    bool wants_cards = request_gpus(request) > 0;
    for (size_t i = 0; i < request->group_count; i++) {
        if (wants_cards && request->groups[i].gpus == 0)
            continue;
        struct ask ask = ask_make(pool, request, &request->groups[i]);
        for (size_t h = 0, at = 0; h < pool->host_count; at += pool->hosts[h++]->unit_count)
            examine(&ask, pool->hosts[h], &findings[at]);
        for (size_t u = 0; u < pool->unit_count; u++)
            fill_verdict(&ask, &findings[u], &verdicts[u]);
    }
    for (size_t u = 0; !wants_cards && u < pool->unit_count; u++) {
        verdicts[u].fit = UNIT_UNSUITED;
        STRING_COPY(verdicts[u].words, "is not needed: the job asks for no card");
    }
    *count = pool->unit_count;
    return verdicts;
}
