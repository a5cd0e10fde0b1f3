#include "replay/options.h"

#include <getopt.h>

#include "base/help.h"

#define MAX_LOAD_PERCENT 1000

const char options_help[] =
    "Usage: gpulot replay --nodes FILE --pods FILE [FLAG...]\n"
    "\n"
    "Offers a trace's pods to a simulated cluster, through the engine that places real jobs,\n"
    "and reports how much of the GPUs each policy hands out.\n"
    "\n"
    "Flags:\n"
    "  --nodes FILE       CSV: sn,cpu_milli,memory_mib,gpu[,model,gpu_memory_mib,nvlink_group]\n"
    "  --pods FILE        CSV: name,cpu_milli,memory_mib,num_gpu,gpu_milli[,gpu_spec,\n"
    "                     gpu_memory_mib]\n"
    "  --policy auto|binpack|spread|random|bestfit|fgd,...\n"
    "                     default auto; the last three are baselines\n"
    "  --seed N           for the order of pods and nodes; default 42\n"
    "  --load PERCENT     GPU demand to offer; default 130, or 100 with --departures\n"
    "  --scale N          use N copies of every node\n"
    "  --in-order         offer each pod once, as listed\n"
    "  --departures       pods leave after exponential lifetimes; report the steady state\n"
    "  --index on|off     off scores every node for every pod, with the same results;\n"
    "                     default on, but off for the baselines, as they were published\n"
    "  --placements FILE  write name,node,gpus for each pod offered\n"
    "  --plot FILE.svg    draw allocation against arrived load\n"
    "  --json             report as JSON\n"
    "\n"
    "Examples:\n"
    "  gpulot replay --nodes nodes.csv --pods pods.csv --policy auto,fgd --plot allocation.svg\n";

static const struct option long_options[] = {
    {"nodes", required_argument, NULL, 'n'},  {"pods", required_argument, NULL, 'p'},
    {"policy", required_argument, NULL, 'P'}, {"seed", required_argument, NULL, 's'},
    {"load", required_argument, NULL, 'l'},   {"scale", required_argument, NULL, 'S'},
    {"in-order", no_argument, NULL, 'o'},     {"departures", no_argument, NULL, 'd'},
    {"index", required_argument, NULL, 'i'},  {"placements", required_argument, NULL, 'w'},
    {"plot", required_argument, NULL, 'g'},   {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},         {0},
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
        for (size_t j = 0; j < options->run_count; j++) {
            if ((int)options->runs[j].contender == found)
                return error_set(err, ERROR_INVALID, "%s is named twice", contender_names[found]);
        }
        options->runs[options->run_count++].contender = (enum contender)found;
    }
    return 0;
}

static int set_protocol(struct scenario_settings *settings, enum protocol protocol,
                        struct error *err)
{
    if (settings->protocol != PROTOCOL_FILL && settings->protocol != protocol)
        return error_set(err, ERROR_INVALID, "choose one of --in-order and --departures");
    settings->protocol = protocol;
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

/* `index` becomes 0 for off and 1 for on. */
static int take_option(struct options *options, int letter, const char *value, int *index,
                       struct error *err)
{
    static const char *const switches[] = {"off", "on"};
    struct scenario_settings *settings = &options->settings;
    switch (letter) {
    case 'P':
        return add_contenders(options, value, err);
    case 's':
        return integer_parse(value, 0, INT64_MAX, &settings->seed, err);
    case 'l':
        return parse_load(value, &settings->load_percent, err);
    case 'S':
        return integer_parse(value, 1, SCENARIO_MAX_NODES, &settings->scale, err);
    case 'o':
    case 'd':
        return set_protocol(settings, letter == 'o' ? PROTOCOL_IN_ORDER : PROTOCOL_DEPARTURES, err);
    case 'i':
        *index = string_index(switches, ARRAY_LEN(switches), value);
        return *index < 0 ? error_set(err, ERROR_INVALID, "'%.80s' is not on or off", value) : 0;
    case 'n':
    case 'p':
        *(letter == 'n' ? &options->nodes : &options->pods) = value;
        return 0;
    case 'w':
    case 'g':
        *(letter == 'w' ? &options->placements : &options->plot) = value;
        return 0;
    default:
        *(letter == 'j' ? &options->json : &options->help) = true;
        return 0;
    }
}

static int complete(struct options *options, int index, struct error *err)
{
    struct scenario_settings *settings = &options->settings;
    if (!options->nodes || !options->pods)
        return error_set(err, ERROR_INVALID, "it needs --nodes FILE and --pods FILE");
    if (options->placements && options->run_count > 1)
        return error_set(err, ERROR_INVALID, "--placements takes one policy at a time");
    if (settings->protocol == PROTOCOL_IN_ORDER && settings->load_percent)
        return error_set(err, ERROR_INVALID,
                         "--in-order offers each pod once, so it has no --load");
    if (!settings->load_percent)
        settings->load_percent = settings->protocol == PROTOCOL_DEPARTURES ? 100 : 130;
    options->run_count = MAX(options->run_count, 1);
    for (struct run *run = options->runs; run < options->runs + options->run_count; run++) {
        run->indexed = index == UNKNOWN ? run->contender < CONTENDER_RANDOM : index;
        run->indexed &= run->contender != CONTENDER_RANDOM;
    }
    return 0;
}

int options_parse(struct options *options, int argc, char **argv, struct error *err)
{
    *options = (struct options){.settings = {.seed = 42, .scale = 1}};
    int index = UNKNOWN, letter = 0, which = 0;
    for (int at = optind; (letter = getopt_long(argc, argv, "+:h", long_options, &which)) != -1;
         at = optind) {
        if (letter == ':')
            return error_set(err, ERROR_INVALID, "%.80s needs a value", argv[at]);
        if (letter == '?')
            return error_set(err, ERROR_INVALID, "unknown option %.80s%s", argv[at],
                             help_hint(options_help, argv[at]).text);
        if (take_option(options, letter, optarg, &index, err) < 0)
            return error_wrap(err, "--%s", long_options[which].name);
    }
    if (optind < argc)
        return error_set(err, ERROR_INVALID, "unexpected argument '%.80s'", argv[optind]);
    return options->help ? 0 : complete(options, index, err);
}
