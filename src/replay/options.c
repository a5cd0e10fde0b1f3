#include "replay/options.h"

#include "replay/job_command.h"

#define MAX_LOAD_PERCENT 1000

const struct flag_rule pod_flags[] = {
    {"nodes", "FILE", "CSV: sn,cpu_milli,memory_mib,gpu[,model,\ngpu_memory_mib,nvlink_group]"},
    {"pods", "FILE",
     "CSV: name,cpu_milli,memory_mib,num_gpu,gpu_milli[,\ngpu_spec,gpu_memory_mib]"},
    {"policy", "auto|binpack|spread|random|bestfit|fgd,...",
     "default auto; the last three are baselines"},
    {"seed", "N", "for the order of pods and nodes; default 42"},
    {"load", "PERCENT", "GPU demand to offer; default 130, or 100 with --departures"},
    {"scale", "N", "use N copies of every node"},
    {"in-order", NULL, "offer each pod once, as listed"},
    {"departures", NULL, "pods leave after exponential lifetimes; report the steady state"},
    {"index", "on|off",
     "off scores every node for every pod, with the same results;\n"
     "default on, but off for the baselines, as they were published"},
    {"placements", "FILE", "write name,node,gpus for each pod offered"},
    {0},
};

static const struct flag_rule report_flags[] = {
    {"plot", "FILE.svg", "draw allocation against arrived load, or the jobs' waits"},
    {"json", NULL, "report as JSON"},
    {0},
};

const struct program replay_program = {
    .name = "gpulot replay",
    .synopsis = "(--nodes FILE --pods FILE | --jobs FILE --hosts N) [FLAG...]",
    .details =
        "Offers a trace's pods to a simulated cluster, through the engine that places real jobs,\n"
        "and reports how much of the GPUs each policy hands out. With --jobs it runs a trace's\n"
        "jobs through the real queue, and reports how long they wait under each order.\n",
    .examples =
        "  gpulot replay --nodes nodes.csv --pods pods.csv --policy auto,fgd --plot "
        "allocation.svg\n"
        "  gpulot replay --jobs history.csv --hosts 2 --order fair,quick --plot waits.svg\n",
    .syntax = {{pod_flags, job_flags, report_flags},
               .style = FLAGS_ABBREVIATED,
               .unabbreviated = job_flags},
};

static int add_contenders(struct options *options, const char *list, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, list, ',');
    for (size_t i = 0; i < names.count; i++) {
        int found = string_index(contender_names, CONTENDER_COUNT, names.items[i]);
        if (found < 0)
            return error_set(err, ERROR_INVALID,
                             "'%.80s' is not auto, binpack, spread, random, bestfit or fgd",
                             names.items[i]);
        for (size_t j = 0; j < options->trial_count; j++) {
            if ((int)options->trials[j].contender == found)
                return error_set(err, ERROR_INVALID, "%s is named twice", contender_names[found]);
        }
        options->trials[options->trial_count++].contender = (enum contender)found;
    }
    return 0;
}

static int parse_load(const char *text, int64_t *percent, struct error *err)
{
    char digits[96];
    STRING_COPY(digits, text);
    size_t length = strlen(digits);
    if (length > 1 && digits[length - 1] == '%')
        digits[length - 1] = '\0';
    return integer_parse(digits, 1, MAX_LOAD_PERCENT, percent, err);
}

/* Checks and takes a flag's value, other than a path. *index becomes 0 for off and 1 for on. */
static int take_value(struct options *options, const struct flag *flag, int *index,
                      struct error *err)
{
    static const char *const switches[] = {"off", "on"};
    struct scenario_settings *settings = &options->settings;
    if (string_equal(flag->name, "policy"))
        return add_contenders(options, flag->value, err);
    if (string_equal(flag->name, "seed"))
        return integer_parse(flag->value, 0, INT64_MAX, &settings->seed, err);
    if (string_equal(flag->name, "load"))
        return parse_load(flag->value, &settings->load_percent, err);
    if (string_equal(flag->name, "scale"))
        return integer_parse(flag->value, 1, SCENARIO_MAX_NODES, &settings->scale, err);
    if (!string_equal(flag->name, "index"))
        return 0;
    *index = string_index(switches, ARRAY_LEN(switches), flag->value);
    return *index < 0 ? error_set(err, ERROR_INVALID, "'%.80s' is not on or off", flag->value) : 0;
}

static int complete(struct options *options, int index, struct error *err)
{
    struct scenario_settings *settings = &options->settings;
    if (!options->nodes || !options->pods)
        return error_set(err, ERROR_INVALID,
                         "it needs --nodes FILE and --pods FILE, or --jobs FILE");
    if (options->placements && options->trial_count > 1)
        return error_set(err, ERROR_INVALID, "--placements takes one policy at a time");
    if (settings->protocol == PROTOCOL_IN_ORDER && settings->load_percent)
        return error_set(err, ERROR_INVALID,
                         "--in-order offers each pod once, so it has no --load");
    if (!settings->load_percent)
        settings->load_percent = settings->protocol == PROTOCOL_DEPARTURES ? 100 : 130;
    options->trial_count = MAX(options->trial_count, 1);
    for (struct trial *trial = options->trials; trial < options->trials + options->trial_count;
         trial++) {
        trial->indexed = index == UNKNOWN ? trial->contender < CONTENDER_RANDOM : index;
        trial->indexed &= trial->contender != CONTENDER_RANDOM;
    }
    return 0;
}

int options_read(struct options *options, const struct arguments *arguments, struct error *err)
{
    bool in_order = option_given(arguments, "in-order");
    bool departures = option_given(arguments, "departures");
    if (in_order && departures)
        return error_set(err, ERROR_INVALID, "choose one of --in-order and --departures");
    *options = (struct options){
        .nodes = option_value(arguments, "nodes"),
        .pods = option_value(arguments, "pods"),
        .placements = option_value(arguments, "placements"),
        .plot = option_value(arguments, "plot"),
        .json = option_given(arguments, "json"),
        .settings = {.seed = 42, .scale = 1},
    };
    options->settings.protocol = in_order     ? PROTOCOL_IN_ORDER
                                 : departures ? PROTOCOL_DEPARTURES
                                              : PROTOCOL_FILL;
    int index = UNKNOWN;
    for (size_t i = 0; i < arguments->option_count; i++) {
        if (flags_contain(job_flags, arguments->options[i].name))
            return error_set(err, ERROR_INVALID, "--%s is for --jobs", arguments->options[i].name);
        if (take_value(options, &arguments->options[i], &index, err) < 0)
            return error_wrap(err, "--%s", arguments->options[i].name);
    }
    return complete(options, index, err);
}
