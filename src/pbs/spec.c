/* The colon-separated parts of nodes=, select= and gpus=. */
#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "pbs/notation.h"
#include "pbs/resources.h"

static const char *const mode_names[] = {NULL, "shared", "exclusive_process", "exclusive_thread"};

enum batch_mode pbs_mode_from_word(const char *word)
{
    static const char *const synonyms[] = {NULL, "default", NULL, "exclusive"};
    return (enum batch_mode)MAX(0, MAX(string_index(mode_names, ARRAY_LEN(mode_names), word),
                                       string_index(synonyms, ARRAY_LEN(synonyms), word)));
}

const char *pbs_mode_name(enum batch_mode mode)
{
    return mode_names[mode];
}

int pbs_resource_fail(const struct pbs_resource_parser *parser, const struct error *err)
{
    const struct batch_option *option = parser->option;
    return batch_refuse(parser->diags, option->line, "%s=%.200s: %s%s", option->name + 2,
                        option->value, err->text,
                        strchr(option->value, '$') ? " (qsub expands no variables)" : "");
}

static bool is_mode_word(const char *word)
{
    return pbs_mode_from_word(word) || strcasecmp(word, "prohibited") == 0 ||
           strcasecmp(word, "reseterr") == 0;
}

int pbs_mode_read(const struct pbs_resource_parser *parser, const char *word)
{
    int line = parser->option->line;
    enum batch_mode mode = pbs_mode_from_word(word), earlier = parser->resources->mode;
    if (strcasecmp(word, "reseterr") == 0) {
        batch_warn(parser->diags, line, "reseterr is ignored: ECC counts are never cleared");
        return 0;
    }
    if (!mode)
        return batch_refuse(parser->diags, line,
                            "a job cannot ask for the GPU mode '%.80s'; the modes are shared and "
                            "exclusive_process",
                            word);
    if (mode == BATCH_MODE_THREAD && earlier != mode)
        batch_warn(parser->diags, line,
                   "drivers no longer have exclusive_thread, so the job gets exclusive_process");
    if (earlier && earlier != mode)
        batch_warn(parser->diags, line, "a job has one GPU mode, so %s replaces the earlier %s",
                   mode_names[mode], mode_names[earlier]);
    parser->resources->mode = mode;
    return 0;
}

static int read_word(const struct pbs_resource_parser *parser, const char *word, bool after_gpus,
                     struct strings *properties)
{
    if (!*word || strpbrk(word, "=$ \t")) {
        struct error err;
        error_set(&err, ERROR_INVALID, "'%.80s' is not a property or a mode", word);
        return pbs_resource_fail(parser, &err);
    }
    if (is_mode_word(word) && after_gpus)
        return pbs_mode_read(parser, word);
    if (is_mode_word(word))
        batch_warn(
            parser->diags, parser->option->line,
            "'%s' is a node property here, as in Torque; for the GPU mode put it after gpus=, "
            "or use -l gpu_mode=%s",
            word, word);
    strings_add(properties, word);
    return 0;
}

int pbs_gpus_read(const struct pbs_resource_parser *parser, const char *text, int64_t *gpus,
                  struct strings *properties)
{
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, text, ':');
    struct error err;
    if (integer_parse(fields.items[0], 0, REQUEST_MAX_TASKS, gpus, &err) < 0)
        return pbs_resource_fail(parser, &err);
    for (size_t i = 1; i < fields.count; i++) {
        if (read_word(parser, fields.items[i], true, properties) < 0)
            return -1;
    }
    return 0;
}

/* The readers of keys return PBS_OTHER_RESOURCE for one that is not theirs. */

static int read_node_key(struct batch_chunk *chunk, const char *key, const char *value,
                         struct error *err)
{
    if (strcasecmp(key, "ppn") == 0)
        return integer_parse(value, 1, REQUEST_MAX_CPUS, &chunk->cpus, err);
    /* In PBS Pro these are the CPUs of each of the ppn processes. */
    if (strcasecmp(key, "ncpus") == 0 || strcasecmp(key, "cpp") == 0)
        return integer_parse(value, 1, REQUEST_MAX_CPUS, &chunk->threads, err);
    if (strcasecmp(key, "mics") == 0)
        return string_equal(value, "0")
                   ? 0
                   : error_set(err, ERROR_REFUSED, "Xeon Phi cards are not supported");
    return PBS_OTHER_RESOURCE;
}

static int read_select_key(struct batch_chunk *chunk, const char *key, const char *value,
                           struct error *err)
{
    if (strcasecmp(key, "ncpus") == 0)
        return integer_parse(value, 0, REQUEST_MAX_CPUS, &chunk->cpus, err);
    if (strcasecmp(key, "mpiprocs") == 0)
        return integer_parse(value, 0, REQUEST_MAX_TASKS, &chunk->slots, err);
    if (strcasecmp(key, "ompthreads") == 0)
        return integer_parse(value, 1, REQUEST_MAX_CPUS, &chunk->threads, err);
    if (strcasecmp(key, "host") != 0 && strcasecmp(key, "vnode") != 0)
        return PBS_OTHER_RESOURCE;
    strings_add(&chunk->properties, value);
    return 0;
}

static bool is_select(const struct pbs_resource_parser *parser)
{
    return string_equal(parser->option->name, "l.select");
}

static int read_key(const struct pbs_resource_parser *parser, struct batch_chunk *chunk,
                    const char *key, const char *value, struct error *err)
{
    static const char *const gpus[] = {"gpus", "naccelerators", "ngpus"};
    if (!*value)
        return error_set(err, ERROR_INVALID, "it has no value");
    if (string_index(gpus, ARRAY_LEN(gpus), key) >= 0)
        return integer_parse(value, 0, NODE_MAX_GPUS, &chunk->gpus, err);
    /* Torque refuses this one in nodes=, but PSI/J writes it. */
    if (strcasecmp(key, "mem") == 0)
        return batch_size_parse(value, &chunk->ram_mib, err);
    int result = (is_select(parser) ? read_select_key : read_node_key)(chunk, key, value, err);
    if (result == PBS_OTHER_RESOURCE)
        result = pbs_site_resource_read(parser, chunk, key, value, err);
    if (result != PBS_OTHER_RESOURCE)
        return result;
    if (!is_select(parser))
        return error_set(
            err, ERROR_INVALID,
            "a node takes ppn=, ncpus=, gpus= and mem=; other resources follow a comma");
    batch_warn(parser->diags, parser->option->line,
               "%.80s=%.80s in select= is not known here, and is ignored", key, value);
    return 0;
}

static int read_field(const struct pbs_resource_parser *parser, struct batch_chunk *chunk,
                      char *field)
{
    char *value = field;
    const char *key = strsep(&value, "=");
    if (!value)
        return read_word(parser, key, chunk->gpus != UNKNOWN, &chunk->properties);
    if (strcasecmp(key, "gpu_mode") == 0)
        return pbs_mode_read(parser, value);
    struct error err;
    if (read_key(parser, chunk, key, value, &err) == 0)
        return 0;
    error_wrap(&err, "%.80s", key);
    return pbs_resource_fail(parser, &err);
}

static int read_spec(const struct pbs_resource_parser *parser, const char *spec)
{
    AUTO_STRINGS struct strings fields = {0};
    strings_split(&fields, spec, ':');
    struct batch_chunk *chunk = batch_chunk_add(parser->resources, 1);
    /* A host's name may begin with a digit, but has a letter somewhere. */
    bool counted = true;
    for (const char *c = fields.items[0]; *c; c++)
        counted = counted && !isalpha((unsigned char)*c);
    struct error err;
    bool omitted = is_select(parser) && !*fields.items[0] && fields.count > 1;
    if (counted && !omitted &&
        integer_parse(fields.items[0], 1, REQUEST_MAX_TASKS, &chunk->count, &err) < 0)
        return pbs_resource_fail(parser, &err);
    chunk->named = !counted && !strchr(fields.items[0], '=');
    for (size_t i = counted; i < fields.count; i++) {
        if (read_field(parser, chunk, fields.items[i]) < 0)
            return -1;
    }
    if (is_select(parser) || chunk->threads == UNKNOWN)
        return 0;
    chunk->slots = MAX(chunk->cpus, 1);
    chunk->cpus = chunk->slots * chunk->threads;
    if (chunk->cpus <= REQUEST_MAX_CPUS)
        return 0;
    error_set(&err, ERROR_INVALID, "more than %d processors", REQUEST_MAX_CPUS);
    return pbs_resource_fail(parser, &err);
}

/* A word after '#' in nodes= is for every spec. */
static int read_suffix(const struct pbs_resource_parser *parser, const char *word)
{
    struct batch_resources *resources = parser->resources;
    if (strcasecmp(word, "excl") == 0)
        resources->whole.cpus = true;
    else if (strcasecmp(word, "shared") != 0) {
        for (size_t i = 0; i < resources->chunk_count; i++) {
            if (read_word(parser, word, false, &resources->chunks[i].properties) < 0)
                return -1;
        }
    }
    return 0;
}

int pbs_specs_read(const struct pbs_resource_parser *parser)
{
    AUTO_STRINGS struct strings specs = {0};
    AUTO_FREE char *copy = xstrdup(parser->option->value);
    char *suffixes = copy;
    strings_split(&specs, strsep(&suffixes, is_select(parser) ? "" : "#"), '+');
    if (specs.count > REQUEST_MAX_GROUPS) {
        struct error err;
        error_set(&err, ERROR_INVALID, "more than %d parts joined by '+'", REQUEST_MAX_GROUPS);
        return pbs_resource_fail(parser, &err);
    }
    for (size_t i = 0; i < specs.count; i++) {
        if (read_spec(parser, specs.items[i]) < 0)
            return -1;
    }
    while (suffixes) {
        if (read_suffix(parser, strsep(&suffixes, "#")) < 0)
            return -1;
    }
    return 0;
}
