#include "request/request.h"

#include "base/alloc.h"
#include "base/text.h"

static const char *const policy_names[] = {"auto", "binpack", "spread"};

struct task_group *request_add_group(struct request *request)
{
    request->groups =
        xreallocarray(request->groups, request->group_count + 1, sizeof *request->groups);
    struct task_group *group = &request->groups[request->group_count++];
    *group = (struct task_group){.count = 1};
    return group;
}

struct request *request_new(void)
{
    struct request *request = xcalloc(1, sizeof *request);
    struct task_group *group = request_add_group(request);
    group->gpus = 1;
    group->arrangement = TASKS_ON_DISTINCT_HOSTS;
    return request;
}

static struct constraint *constraint_copy(const struct constraint *constraint)
{
    return constraint_parse(constraint_text(constraint), NULL);
}

void card_needs_copy(struct card_needs *copy, const struct card_needs *cards)
{
    *copy = (struct card_needs){
        .vram = cards->vram,
        .share = cards->share,
        .memory_milli = cards->memory_milli,
        .compute_milli = cards->compute_milli,
        .mig_profile = xstrdup(cards->mig_profile),
        .vendor = xstrdup(cards->vendor),
        .same_model = cards->same_model,
        .nvlink = cards->nvlink,
    };
    strings_add_all(&copy->models, &cards->models);
    strings_add_all(&copy->pins, &cards->pins);
    for (size_t i = 0; i < cards->constraint_count; i++)
        *ARRAY_PUSH(copy->constraints, copy->constraint_count) =
            constraint_copy(cards->constraints[i]);
    for (size_t i = 0; i < cards->affinity_count; i++)
        *ARRAY_PUSH(copy->affinities, copy->affinity_count) = (struct affinity){
            constraint_copy(cards->affinities[i].constraint), cards->affinities[i].weight};
}

static void group_copy(struct task_group *copy, const struct task_group *group)
{
    *copy = *group;
    copy->hosts = (struct strings){0};
    strings_add_all(&copy->hosts, &group->hosts);
    card_needs_copy(&copy->cards, &group->cards);
}

struct request *request_copy(const struct request *request)
{
    struct request *copy = xmemdup(request, sizeof *request);
    copy->mask = copy->refusals = (struct strings){0};
    strings_add_all(&copy->refusals, &request->refusals);
    strings_add_all(&copy->mask, &request->mask);
    copy->groups = xmemdup(request->groups, request->group_count * sizeof *request->groups);
    for (size_t i = 0; i < request->group_count; i++)
        group_copy(&copy->groups[i], &request->groups[i]);
    return copy;
}

void card_needs_clear(struct card_needs *cards)
{
    strings_clear(&cards->models);
    strings_clear(&cards->pins);
    free(cards->mig_profile);
    free(cards->vendor);
    for (size_t i = 0; i < cards->constraint_count; i++)
        constraint_free(cards->constraints[i]);
    free(cards->constraints);
    for (size_t i = 0; i < cards->affinity_count; i++)
        constraint_free(cards->affinities[i].constraint);
    free(cards->affinities);
}

void request_free(struct request *request)
{
    if (!request)
        return;
    for (size_t i = 0; i < request->group_count; i++) {
        strings_clear(&request->groups[i].hosts);
        card_needs_clear(&request->groups[i].cards);
    }
    free(request->groups);
    strings_clear(&request->mask);
    strings_clear(&request->refusals);
    free(request);
}

const char *request_refusal(const struct request *request, const char *host)
{
    for (size_t i = 0; i < request->refusals.count; i++) {
        const char *refusal = request->refusals.items[i];
        if (string_starts(refusal, host) && string_starts(refusal + strlen(host), ": "))
            return refusal + strlen(host) + strlen(": ");
    }
    return NULL;
}

int request_begin_on(struct request *request, const char *host, struct error *err)
{
    struct task_group *first = request->groups;
    if (first->hosts.count && !strings_contain(&first->hosts, host))
        return error_set(err, ERROR_REFUSED, "it starts on %s, which it does not ask for", host);
    if (first->count > 1 && first->arrangement != TASKS_ON_ONE_HOST) {
        request_add_group(request);
        first = request->groups;
        memmove(first + 2, first + 1, (request->group_count - 2) * sizeof *first);
        group_copy(first + 1, first);
        first[1].count--;
        first[1].continues = true;
        first->count = 1;
    }
    strings_clear(&first->hosts);
    strings_add(&first->hosts, host);
    return request_check(request, err);
}

static bool constrains_cards(const struct card_needs *cards)
{
    for (size_t i = 0; i < cards->constraint_count; i++) {
        if (!constraint_is_on_host(cards->constraints[i]))
            return true;
    }
    return false;
}

/* The first flag that chooses among cards, or NULL. */
static const char *first_card_flag(const struct card_needs *cards)
{
    const struct {
        bool given;
        const char *flag;
    } flags[] = {
        {cards->vram.mib != 0, "--vram"},
        {cards->share.mib || cards->memory_milli, "--share"},
        {cards->compute_milli != 0, "--compute-share"},
        {cards->models.count != 0, "--model"},
        {cards->pins.count != 0, "--pin"},
        {cards->mig_profile != NULL, "--mig"},
        {cards->vendor != NULL, "--vendor"},
        {cards->same_model, "--same-model"},
        {cards->nvlink, "--nvlink"},
        {constrains_cards(cards), "--where"},
        {cards->affinity_count != 0, "--prefer"},
    };
    for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
        if (flags[i].given)
            return flags[i].flag;
    }
    return NULL;
}

static int group_check(const struct request *request, const struct task_group *group,
                       struct error *err)
{
    const struct card_needs *cards = &group->cards;
    if (group->gpus == 0 && first_card_flag(cards))
        return error_set(err, ERROR_INVALID, "%s needs a card, and --gpus is 0",
                         first_card_flag(cards));
    if (cards->pins.count && cards->pins.count != (size_t)group->gpus)
        return error_set(err, ERROR_INVALID, "--pin names %zu card%s, and --gpus is %d",
                         cards->pins.count, plural((int64_t)cards->pins.count), group->gpus);
    if (cards->share.mib && cards->memory_milli)
        return error_set(err, ERROR_INVALID, "a share is a size or a percentage, not both");
    if (request->mode == COMPUTE_MODE_EXCLUSIVE_PROCESS &&
        (card_needs_share(cards) || request->max_tenants > 1))
        return error_set(err, ERROR_INVALID,
                         "a shared card must admit several processes, and --compute-mode "
                         "exclusive_process admits one");
    return 0;
}

int request_check_constraints(const struct request *request, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < request->group_count; i++)
        count +=
            request->groups[i].cards.constraint_count + request->groups[i].cards.affinity_count;
    if (count > REQUEST_MAX_CONSTRAINTS)
        return error_set(err, ERROR_INVALID, "more than %d of --where and --prefer",
                         REQUEST_MAX_CONSTRAINTS);
    return 0;
}

int request_check(const struct request *request, struct error *err)
{
    if (request->group_count == 0 || request->group_count > REQUEST_MAX_GROUPS)
        return error_set(err, ERROR_INVALID, "a request has 1 to %d groups of tasks",
                         REQUEST_MAX_GROUPS);
    int64_t tasks = 0;
    for (size_t i = 0; i < request->group_count; i++) {
        if (group_check(request, &request->groups[i], err) < 0)
            return -1;
        tasks += request->groups[i].count;
    }
    if (tasks > REQUEST_MAX_TASKS)
        return error_set(err, ERROR_INVALID, "more than %d tasks", REQUEST_MAX_TASKS);
    if (request->mode != COMPUTE_MODE_UNKNOWN && request_gpus(request) == 0)
        return error_set(err, ERROR_INVALID, "--compute-mode needs a card, and --gpus is 0");
    return request_check_constraints(request, err);
}

int64_t request_gpus(const struct request *request)
{
    int64_t total = 0;
    for (size_t i = 0; i < request->group_count; i++)
        total += (int64_t)request->groups[i].count * request->groups[i].gpus;
    return total;
}

const char *policy_name(enum policy policy)
{
    return policy_names[policy];
}

int policy_parse(const char *text, enum policy *policy, struct error *err)
{
    int found = string_index(policy_names, ARRAY_LEN(policy_names), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not auto, binpack or spread", text);
    *policy = (enum policy)found;
    return 0;
}

void request_narrow_mask(struct request *request, const struct strings *uuids)
{
    struct strings kept = {0};
    for (size_t i = 0; i < uuids->count; i++) {
        if (!request->masked || strings_contain(&request->mask, uuids->items[i]))
            strings_add(&kept, uuids->items[i]);
    }
    strings_clear(&request->mask);
    request->mask = kept;
    request->masked = true;
}
