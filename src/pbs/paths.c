#include "pbs/paths.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "pbs/notation.h"

/* PBS Pro's placeholder for the array index. */
#define INDEX_MARK "^array_index^"

static const char *const letters[BATCH_STREAM_COUNT] = {"o", "e"};

/* What follows HOST: if the path has one. */
static const char *skip_host(const char *path)
{
    size_t length = strcspn(path, ":/$");
    return path[length] == ':' ? path + length + 1 : path;
}

/* If `text` begins with $NAME or ${NAME}, gives the name, which the caller frees, and moves on. */
static char *take_variable(const char **text)
{
    if (**text != '$')
        return NULL;
    bool braced = (*text)[1] == '{';
    const char *name = *text + 1 + braced, *end = name;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    if (end == name || (braced && *end != '}'))
        return NULL;
    *text = end + braced;
    return xstrndup(name, (size_t)(end - name));
}

static void expand(const struct pbs_path_facts *facts, const char *given, struct text *path)
{
    if (*given == '~' && (!given[1] || given[1] == '/')) {
        text_add(path, facts->home);
        given++;
    }
    while (*given) {
        AUTO_FREE char *name = facts->environment ? take_variable(&given) : NULL;
        const char *value = name ? environment_get(facts->environment, name) : NULL;
        if (name) {
            text_add(path, value ? value : "");
        } else if (facts->id.index != NO_INDEX && string_starts(given, INDEX_MARK)) {
            text_addf(path, "%d", facts->id.index);
            given += strlen(INDEX_MARK);
        } else {
            text_add_bytes(path, given++, 1);
        }
    }
}

/* PBS Pro's d asks for direct writing, which is what always happens here. */
static bool is_kept(const struct batch_options *options, enum batch_stream stream)
{
    const char *keep = batch_option_value(options, "k");
    return keep && strchr(keep, *letters[stream]) && !strchr(keep, 'd');
}

static enum batch_stream joined_into(const struct batch_options *options, enum batch_stream stream)
{
    const char *join = batch_option_value(options, "j");
    if (!join || string_equal(join, "n"))
        return stream;
    return *join == 'e' ? BATCH_ERRORS : BATCH_OUTPUT;
}

char *pbs_path_of(const struct pbs_path_facts *facts, enum batch_stream stream)
{
    stream = joined_into(facts->options, stream);
    const char *given = is_kept(facts->options, stream)
                            ? "~/"
                            : batch_option_value(facts->options, letters[stream]);
    AUTO_TEXT struct text expanded = {0};
    expand(facts, given ? skip_host(given) : "", &expanded);
    struct text path = {0};
    char first = *text_get(&expanded);
    if (first != '/' && (first != '$' || facts->environment))
        text_addf(&path, "%s/", string_equal(facts->directory, "/") ? "" : facts->directory);
    text_add(&path, text_get(&expanded));

    bool has_slash = path.data[path.length - 1] == '/';
    if (has_slash || (facts->is_folder && facts->is_folder(path.data))) {
        AUTO_FREE char *name = xstrdup(facts->name);
        for (char *slash = name; (slash = strchr(slash, '/'));)
            *slash = '_';
        text_addf(&path, "%s%.220s.%s%" PRId64, has_slash ? "" : "/", name, letters[stream],
                  facts->id.number);
    }
    if (facts->id.index != NO_INDEX && !string_equal(path.data, "/dev/null") &&
        !(given && strstr(given, INDEX_MARK)))
        text_addf(&path, "-%d", facts->id.index);
    return text_take(&path);
}

static bool job_will_have(const struct batch_options *options, const char *name)
{
    static const char *const always[] = {
        "GPULOT_JOB_ID", "HOME",          "HOSTNAME",     "LOGNAME",    "PBS_JOBID",  "PBS_JOBNAME",
        "PBS_NP",        "PBS_NUM_NODES", "PBS_NUM_PPN",  "PBS_O_HOME", "PBS_O_HOST", "PBS_O_QUEUE",
        "PBS_O_LOGNAME", "PBS_O_WORKDIR", "PBS_QUEUE",    "PBS_SERVER", "USER",       "PBS_JOBDIR",
        "PBS_NCPUS",     "PBS_NGPUS",     "PBS_O_SYSTEM",
    };
    AUTO_FREE char *passed = xasprintf("v.%s", name);
    if (string_equal(name, "PBS_ARRAYID") || string_equal(name, "PBS_ARRAY_INDEX") ||
        string_equal(name, "PBS_ARRAY_ID"))
        return batch_option_find(options, "t") || batch_option_find(options, "J");
    int found = string_index(always, ARRAY_LEN(always), name);
    return (found >= 0 && string_equal(always[found], name)) || batch_option_find(options, passed);
}

static void check_path(const struct batch_options *options, const struct batch_option *option,
                       const char *host_name, struct batch_diagnostics *diags)
{
    const char *path = skip_host(option->value);
    AUTO_FREE char *host = xstrndup(option->value, strcspn(option->value, ":"));
    bool is_ours =
        host_name && (batch_same_host(host, host_name) || string_equal(host, "localhost"));
    if (path != option->value && !is_ours)
        batch_warn(diags, option->line,
                   "-%s: the file is written where the job runs, and is not copied to %.80s",
                   option->name, host);
    if (strstr(path, "$(") || strchr(path, '`'))
        batch_warn(diags, option->line, "-%s: a command in a path is not run", option->name);
    while (*path) {
        AUTO_FREE char *name = take_variable(&path);
        path += !name;
        if (name && !job_will_have(options, name))
            batch_warn(diags, option->line, "-%s: PBS does not set $%.80s, so it is empty%s",
                       option->name, name,
                       batch_option_find(options, "V") ? " unless -V brings it" : "");
    }
}

void pbs_paths_check(const struct batch_options *options, const char *host_name,
                     struct batch_diagnostics *diags)
{
    const struct batch_option *join = batch_option_find(options, "j");
    const struct batch_option *keep = batch_option_find(options, "k");
    if (join && !string_equal(join->value, "oe") && !string_equal(join->value, "eo") &&
        !string_equal(join->value, "n"))
        batch_refuse(diags, join->line, "-j: '%.80s' is not oe, eo or n", join->value);
    if (keep && !string_equal(keep->value, "n") &&
        (!*keep->value || keep->value[strspn(keep->value, "oed")]))
        batch_refuse(diags, keep->line, "-k: '%.80s' is not o, e, oe or n", keep->value);
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++) {
        const struct batch_option *option = batch_option_find(options, letters[stream]);
        if (option && is_kept(options, stream))
            batch_warn(diags, option->line,
                       "-%s is overridden by -k, as in Torque: the file goes in your home folder",
                       option->name);
        else if (option)
            check_path(options, option, host_name, diags);
    }
}
