#include "request/flags.h"

#include <inttypes.h>

#include "base/alloc.h"

#define DEFAULT_WEIGHT 50
#define LIST_MAX_ITEMS 256
#define VALUE_MAX_BYTES 8192

/* The state for applying one flag to a request. */
struct change {
    struct request *request;
    struct task_group *group;
    struct card_needs *cards;
    const char *value;
    bool repeated;
    struct error *err;
};

static int set_count(const struct change *change, int64_t min, int64_t max, int *count)
{
    int64_t number = 0;
    if (integer_parse(change->value, min, max, &number, change->err) < 0)
        return -1;
    *count = (int)number;
    return 0;
}

static int set_percent(const struct change *change, int *milli)
{
    size_t length = strlen(change->value);
    if (change->value[length - 1] != '%')
        return error_set(change->err, ERROR_INVALID, "'%.80s' is not a percentage such as 25%%",
                         change->value);
    AUTO_FREE char *number = xstrndup(change->value, length - 1);
    int64_t percent_milli = 0;
    if (milli_parse(number, 100, &percent_milli, change->err) < 0)
        return -1;
    *milli = (int)((percent_milli + 99) / 100);
    return 0;
}

static int set_list(const struct change *change, struct strings *list)
{
    if (!change->repeated)
        strings_clear(list);
    strings_split(list, change->value, ',');
    if (strings_contain(list, ""))
        return error_set(change->err, ERROR_INVALID, "'%.80s' has an empty item", change->value);
    if (list->count > LIST_MAX_ITEMS)
        return error_set(change->err, ERROR_INVALID, "more than %d items", LIST_MAX_ITEMS);
    return 0;
}

static int set_string(char **string, const char *value)
{
    free(*string);
    *string = xstrdup(value);
    return 0;
}

static int set_gpus(const struct change *change)
{
    if (strpbrk(change->value, ",.%"))
        return error_set(
            change->err, ERROR_INVALID, "'%.80s' is not a whole number; %s", change->value,
            strchr(change->value, ',') ? "--pin names cards" : "--share asks for part of a card");
    return set_count(change, 0, NODE_MAX_GPUS, &change->group->gpus);
}

static int set_nodes(const struct change *change)
{
    return set_count(change, 1, REQUEST_MAX_TASKS, &change->group->count);
}

static int set_vram(const struct change *change)
{
    return size_parse(change->value, &change->cards->vram, change->err);
}

static int set_share(const struct change *change)
{
    change->cards->share = (struct size){0};
    change->cards->memory_milli = 0;
    if (strchr(change->value, '%'))
        return set_percent(change, &change->cards->memory_milli);
    return size_parse(change->value, &change->cards->share, change->err);
}

static int set_compute_share(const struct change *change)
{
    return set_percent(change, &change->cards->compute_milli);
}

static int set_model(const struct change *change)
{
    return set_list(change, &change->cards->models);
}

static int set_pin(const struct change *change)
{
    if (set_list(change, &change->cards->pins) < 0)
        return -1;
    if (change->cards->pins.count > NODE_MAX_GPUS)
        return error_set(change->err, ERROR_INVALID, "more than %d cards", NODE_MAX_GPUS);
    return 0;
}

static int set_mig(const struct change *change)
{
    return set_string(&change->cards->mig_profile, change->value);
}

static int set_vendor(const struct change *change)
{
    const char *const vendors[] = {vendor_name(VENDOR_NVIDIA), vendor_name(VENDOR_AMD)};
    int found = string_index(vendors, ARRAY_LEN(vendors), change->value);
    if (found < 0)
        return error_set(change->err, ERROR_INVALID, "'%.80s' is not nvidia or amd", change->value);
    return set_string(&change->cards->vendor, vendors[found]);
}

static int set_same_model(const struct change *change)
{
    change->cards->same_model = true;
    return 0;
}

static int set_nvlink(const struct change *change)
{
    change->cards->nvlink = true;
    return 0;
}

static int set_ignore_outsiders(const struct change *change)
{
    change->request->ignore_outsiders = true;
    return 0;
}

static int set_where(const struct change *change)
{
    struct card_needs *cards = change->cards;
    while (!change->repeated && cards->constraint_count)
        constraint_free(cards->constraints[--cards->constraint_count]);
    struct constraint *constraint = constraint_parse(change->value, change->err);
    if (!constraint)
        return -1;
    *ARRAY_PUSH(cards->constraints, cards->constraint_count) = constraint;
    return 0;
}

static int set_prefer(const struct change *change)
{
    struct card_needs *cards = change->cards;
    while (!change->repeated && cards->affinity_count)
        constraint_free(cards->affinities[--cards->affinity_count].constraint);
    struct constraint *constraint = constraint_parse(change->value, change->err);
    if (!constraint)
        return -1;
    *ARRAY_PUSH(cards->affinities, cards->affinity_count) =
        (struct affinity){constraint, DEFAULT_WEIGHT};
    return 0;
}

static int set_weight(const struct change *change)
{
    const struct card_needs *cards = change->cards;
    if (!cards->affinity_count)
        return error_set(change->err, ERROR_INVALID, "it must follow a --prefer");
    int *weight = &cards->affinities[cards->affinity_count - 1].weight;
    if (set_count(change, -100, 100, weight) < 0)
        return -1;
    return *weight ? 0 : error_set(change->err, ERROR_INVALID, "0 would prefer nothing");
}

static int set_compute_mode(const struct change *change)
{
    enum compute_mode mode = compute_mode_from_name(change->value);
    if (mode != COMPUTE_MODE_DEFAULT && mode != COMPUTE_MODE_EXCLUSIVE_PROCESS)
        return error_set(change->err, ERROR_INVALID, "'%.80s' is not default or exclusive_process",
                         change->value);
    change->request->mode = mode;
    return 0;
}

static int set_cpus(const struct change *change)
{
    return milli_parse(change->value, REQUEST_MAX_CPUS, &change->group->cpu_milli, change->err);
}

static int set_ram(const struct change *change)
{
    struct size size;
    if (size_parse(change->value, &size, change->err) < 0)
        return -1;
    change->group->ram_mib = size.mib;
    return 0;
}

static int set_time(const struct change *change)
{
    int64_t *limit_s = &change->request->time_limit_s;
    if (duration_parse(change->value, limit_s, change->err) < 0)
        return -1;
    return *limit_s ? 0 : error_set(change->err, ERROR_INVALID, "it must be at least 1s");
}

static int set_policy(const struct change *change)
{
    return policy_parse(change->value, &change->request->policy, change->err);
}

static const struct rule {
    struct flag_rule flag;
    int (*apply)(const struct change *change);
} rules[] = {
    {{"gpus", "N", "distinct cards; default 1, and with 0 none"}, set_gpus},
    {{"vram", "SIZE", "cards at least this big, such as 24G"}, set_vram},
    {{"share", "SIZE|N%", "only this much of each card's memory"}, set_share},
    {{"compute-share", "N%", "only this much of each card's compute"}, set_compute_share},
    {{"model", "TEXT,...", "by words of the name, such as a100 or 2080ti"}, set_model},
    {{"same-model", NULL, "all of one model"}, set_same_model},
    {{"pin", "CARD,...", "exactly these, by UUID, UUID prefix or index"}, set_pin},
    {{"mig", "PROFILE", "a MIG slice, such as 1g.10gb"}, set_mig},
    {{"nvlink", NULL, "the cards must be linked"}, set_nvlink},
    {{"vendor", "nvidia|amd", "one vendor's cards"}, set_vendor},
    {{"where", "'ATTR OP VALUE'", "a constraint on each card"}, set_where},
    {{"prefer", "'ATTR OP VALUE'", "an affinity"}, set_prefer},
    {{"weight", "N", "of the last --prefer, from -100 to 100; default 50"}, set_weight},
    {{"compute-mode", "default|exclusive_process", "the cards' mode while the job runs"},
     set_compute_mode},
    {{"ignore-outsiders", NULL, "take a card although other processes use it"},
     set_ignore_outsiders},
    {{"policy", "auto|binpack|spread", "how to choose among the cards that fit"}, set_policy},
    {{"cpus", "N", "CPUs; counted only when given"}, set_cpus},
    {{"ram", "SIZE", "RAM; counted only when given"}, set_ram},
    {{"time", "DURATION", "end it after this long, such as 2h30m"}, set_time},
    {{"nodes", "N", "distinct hosts, each with all of the above"}, set_nodes},
};

static const struct rule *find_rule(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        if (string_equal(rules[i].flag.name, name))
            return &rules[i];
    }
    return NULL;
}

const struct flag_rule *request_flag_at(size_t index)
{
    return index < ARRAY_LEN(rules) ? &rules[index].flag : NULL;
}

static bool has_flag(const struct flag *flags, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (string_equal(flags[i].name, name))
            return true;
    }
    return false;
}

int request_apply_flags(struct request *request, const struct flag *flags, size_t count,
                        struct error *err)
{
    struct task_group *group = &request->groups[0];
    bool used[ARRAY_LEN(rules)] = {0};
    for (const struct flag *flag = flags; flag < flags + count; flag++) {
        const struct rule *rule = find_rule(flag->name);
        if (!rule)
            return error_set(err, ERROR_INVALID, "unknown flag --%.80s", flag->name);
        if (rule->flag.value && (!flag->value || !*flag->value))
            return error_set(err, ERROR_INVALID, "--%s needs a value", flag->name);
        if (flag->value && strlen(flag->value) > VALUE_MAX_BYTES)
            return error_set(err, ERROR_INVALID, "--%s is longer than %d bytes", flag->name,
                             VALUE_MAX_BYTES);
        struct change change = {request, group, &group->cards, flag->value, used[rule - rules],
                                err};
        if (rule->apply(&change) < 0)
            return error_wrap(err, "--%s", flag->name);
        used[rule - rules] = true;
        if (request_check_constraints(request, err) < 0)
            return -1;
    }
    if (has_flag(flags, count, "pin") && !has_flag(flags, count, "gpus"))
        group->gpus = (int)group->cards.pins.count;
    return request_check(request, err);
}

/* Takes what `name` asks for out of the request. Returns false if that is no such flag. */
static bool drop_flag(struct request *request, const char *name)
{
    struct task_group *group = &request->groups[0];
    struct card_needs *cards = &group->cards, dropped = {0};
#define PART(field) &cards->field, &dropped.field, sizeof dropped.field
#define PLAIN(field) &(field), NULL, sizeof(field)
    const struct {
        const char *name;
        void *part, *kept; /* the second is where what must be freed goes */
        size_t size;
    } parts[] = {
        {"vram", PLAIN(cards->vram)},
        {"share", PLAIN(cards->share)},
        {"share", PLAIN(cards->memory_milli)},
        {"compute-share", PLAIN(cards->compute_milli)},
        {"model", PART(models)},
        {"same-model", PLAIN(cards->same_model)},
        {"pin", PART(pins)},
        {"mig", PART(mig_profile)},
        {"nvlink", PLAIN(cards->nvlink)},
        {"vendor", PART(vendor)},
        {"where", PART(constraints)},
        {"where", PART(constraint_count)},
        {"prefer", PART(affinities)},
        {"prefer", PART(affinity_count)},
        {"compute-mode", PLAIN(request->mode)},
        {"ignore-outsiders", PLAIN(request->ignore_outsiders)},
        {"cpus", PLAIN(group->cpu_milli)},
        {"ram", PLAIN(group->ram_mib)},
        {"time", PLAIN(request->time_limit_s)},
    };
#undef PART
#undef PLAIN
    bool found = false;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (!string_equal(parts[i].name, name))
            continue;
        if (parts[i].kept)
            memcpy(parts[i].kept, parts[i].part, parts[i].size);
        memset(parts[i].part, 0, parts[i].size);
        found = true;
    }
    card_needs_clear(&dropped);
    return found;
}

int request_drop_flag(struct request *request, const char *name, struct error *err)
{
    if (drop_flag(request, name))
        return 0;
    return error_set(err, ERROR_INVALID, "--without: '%.80s' is not a flag that can be taken away",
                     name);
}

static void describe_word(struct text *text, const char *name, const char *value)
{
    if (!value)
        return;
    text_addf(text, " --%s ", name);
    text_add_shell_word(text, value);
}

static void describe_list(struct text *text, const char *name, const struct strings *list)
{
    AUTO_FREE char *joined = list->count ? strings_join(list, ",") : NULL;
    describe_word(text, name, joined);
}

static void describe_size(struct text *text, const char *name, struct size size)
{
    if (size.mib && size.in_gib)
        text_addf(text, " --%s %sG", name, milli_label(size.mib * 1000 / 1024).text);
    else if (size.mib)
        text_addf(text, " --%s %" PRId64 "M", name, size.mib);
}

static void describe_percent(struct text *text, const char *name, int milli)
{
    if (milli)
        text_addf(text, " --%s %s%%", name, milli_label(milli * 100).text);
}

static void describe_group(struct text *text, const struct task_group *group)
{
    const struct card_needs *cards = &group->cards;
    text_addf(text, "--gpus %d", group->gpus);
    if (group->count > 1 && group->arrangement == TASKS_ON_DISTINCT_HOSTS)
        text_addf(text, " --nodes %d", group->count);
    describe_size(text, "vram", cards->vram);
    describe_size(text, "share", cards->share);
    describe_percent(text, "share", cards->memory_milli);
    describe_percent(text, "compute-share", cards->compute_milli);
    describe_list(text, "model", &cards->models);
    describe_list(text, "pin", &cards->pins);
    describe_word(text, "mig", cards->mig_profile);
    describe_word(text, "vendor", cards->vendor);
    text_add(text, cards->same_model ? " --same-model" : "");
    text_add(text, cards->nvlink ? " --nvlink" : "");
    for (size_t i = 0; i < cards->constraint_count; i++)
        describe_word(text, "where", constraint_text(cards->constraints[i]));
    for (size_t i = 0; i < cards->affinity_count; i++) {
        describe_word(text, "prefer", constraint_text(cards->affinities[i].constraint));
        if (cards->affinities[i].weight != DEFAULT_WEIGHT)
            text_addf(text, " --weight %d", cards->affinities[i].weight);
    }
    if (group->cpu_milli)
        describe_word(text, "cpus", milli_label(group->cpu_milli).text);
    describe_size(text, "ram", (struct size){group->ram_mib, group->ram_mib % 1024 == 0});
    if (group->count > 1 && group->arrangement != TASKS_ON_DISTINCT_HOSTS)
        text_addf(text, " (each of %d tasks)", group->count);
    AUTO_FREE char *hosts = strings_join(&group->hosts, " or ");
    if (group->hosts.count)
        text_addf(text, " (on %s)", hosts);
}

void request_describe(const struct request *request, struct text *text)
{
    for (size_t i = 0; i < request->group_count; i++) {
        text_add(text, i ? " + " : "");
        describe_group(text, &request->groups[i]);
    }
    describe_word(text, "compute-mode", compute_mode_name(request->mode));
    text_add(text, request->ignore_outsiders ? " --ignore-outsiders" : "");
    describe_word(text, "policy", request->policy ? policy_name(request->policy) : NULL);
    if (request->time_limit_s)
        describe_word(text, "time", duration_label(request->time_limit_s).text);
}
