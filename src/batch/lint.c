#include "batch/lint.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/map.h"
#include "batch/login.h"
#include "batch/spool.h"
#include "launch/job_folder.h"

#define NAME_MOST_BYTES 80

/* The state of reading one script. The maps are sets of variables' names. */
struct reader {
    const struct batch_lint *lint;
    struct batch_diagnostics *diags;
    struct strings lines; /* with comments taken out */
    struct map provided;  /* by the job, or perhaps by the script itself */
    struct map named;     /* in a warning */
};

static void reader_clear(struct reader *reader)
{
    strings_clear(&reader->lines);
    map_clear(&reader->provided, NULL);
    map_clear(&reader->named, NULL);
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static void add_name(struct map *set, const char *text, size_t length)
{
    AUTO_FREE char *name = xstrndup(text, MIN(length, NAME_MOST_BYTES));
    map_put(set, name, set);
}

const char *batch_find_word(const char *text, const char *word)
{
    for (const char *found = text; (found = strstr(found, word)); found++) {
        const char *end = found + strlen(word);
        if ((found == text || strchr(" \t;&|(`/'\"", found[-1])) && (!*end || strchr(" \t;", *end)))
            return end;
    }
    return NULL;
}

static void split_lines(struct reader *reader)
{
    AUTO_FREE char *copy = xstrdup(reader->lint->script);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        char quote = '\0', *c = line;
        for (; *c && (quote || *c != '#' || (c > line && !isspace((unsigned char)c[-1]))); c++) {
            if (*c == '\'' || *c == '"')
                quote = (char)(!quote ? *c : quote == *c ? '\0' : quote);
        }
        *c = '\0';
        strings_add(&reader->lines, line);
    }
}

/* Asks the dialect what a job of this shape would be given. */
static void note_job_variables(struct reader *reader)
{
    const struct batch_lint *lint = reader->lint;
    struct batch_job job = *lint->job;
    AUTO_JSON json_t *tags = batch_job_tags(&job, lint->plan);
    AUTO_JSON json_t *tasks = json_pack("[{ss si s[]}]", "host", "", "cpu_milli", 1000, "gpus");
    if (batch_resources_totals(&lint->plan->resources).gpus)
        json_array_append_new(json_object_get(json_array_get(tasks, 0), "gpus"), json_object());
    job.id = (struct job_id){1, lint->plan->array ? 1 : NO_INDEX};
    job.tags = tags;
    job.tasks = tasks;
    job.time_limit_s = lint->plan->resources.walltime_s;

    AUTO_STRINGS struct strings changes = {0};
    batch_spool_variables(&job, "", "", false, &changes);
    AUTO_FREE char **entries = environment_vector(lint->environment);
    for (char **entry = entries; *entry; entry++)
        add_name(&reader->provided, *entry, strcspn(*entry, "="));
    for (size_t i = 0; i < changes.count; i++) {
        if (strchr(changes.items[i], '='))
            add_name(&reader->provided, changes.items[i], strcspn(changes.items[i], "="));
    }
}

/* A name that stands with no $ before it may be being set. One that is tested, or has a default, is
 * expected to be absent at times. */
static void note_script_variables(struct reader *reader, const char *line)
{
    bool tests = batch_find_word(line, "-z") || batch_find_word(line, "-n");
    tests = tests && (strchr(line, '[') || batch_find_word(line, "test"));
    for (const char *c = line; *c; c += MAX(name_length(c), 1)) {
        size_t length = name_length(c);
        bool braced = c > line + 1 && c[-1] == '{' && c[-2] == '$';
        const char *after = c + length + (c[length] == ':');
        bool has_default = braced && *after && strchr("-=+?", *after);
        if (length && (tests || has_default || !(braced || (c > line && c[-1] == '$'))))
            add_name(&reader->provided, c, length);
    }
}

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

static bool is_schedulers(const char *name)
{
    static const char *const patterns[] = {"PBS_*",  "SLURM_*",  "SLURMD_*", "LSB_*", "SGE_*",
                                           "MOAB_*", "COBALT_*", "NCPUS",    "NSLOTS"};
    return matches_any(name, patterns, ARRAY_LEN(patterns));
}

/* The names that computing centres give to their file systems. */
static bool is_sites(const char *name)
{
    static const char *const patterns[] = {
        "*SCRATCH*", "WORK",    "STORE",      "PROJECT",  "EPHEMERAL", "VSC_*", "*_TMP",
        "*_TMPDIR",  "TMP_DIR", "*WORK_DIR",  "WORKDIR",  "WRKDIR",    "LOCAL", "LOCALDIR",
        "JOBFS",     "CFS",     "MEMBERWORK", "PROJWORK", "DATADIR",   "DSDIR"};
    return matches_any(name, patterns, ARRAY_LEN(patterns));
}

static bool is_shells_or_ours(const char *name)
{
    static const char *const patterns[] = {
        "*[a-z]*", "[0-9_]*", "BASH*", "EUID", "GPULOT_*", "HOME",  "HOSTNAME", "LOGNAME",
        "OLDPWD",  "OPTARG",  "PPID",  "PWD",  "RANDOM",   "REPLY", "UID",      "USER"};
    return matches_any(name, patterns, ARRAY_LEN(patterns));
}

/* Says each thing once. */
static bool is_first(struct reader *reader, const char *key)
{
    bool is_new = !map_get(&reader->named, key);
    map_put(&reader->named, key, reader);
    return is_new;
}

static bool is_replaced(const struct batch_lint *lint, const char *name)
{
    return batch_names_scratch(name) && environment_get(lint->environment, name) &&
           !environment_get(lint->environment, JOB_FOLDER_VARIABLE);
}

static void check_variable(struct reader *reader, const char *name, bool removes, int line)
{
    const char *task_prefix = reader->lint->job->dialect->task_variable_prefix;
    if (is_replaced(reader->lint, name) && !reader->lint->only_dangers && is_first(reader, name))
        batch_warn(reader->diags, line,
                   "$%s will not be the one that is set here, but the job's scratch folder, which "
                   "is removed at its end",
                   name);
    if (map_get(&reader->provided, name) || (task_prefix && string_starts(name, task_prefix)))
        return;
    bool is_known = is_schedulers(name) || (is_sites(name) && !is_shells_or_ours(name));
    bool is_danger = removes && !is_shells_or_ours(name);
    AUTO_FREE char *key = xasprintf("%s%s", name, is_danger ? " rm" : "");
    if (map_get(&reader->named, key) || (!is_danger && (!is_known || reader->lint->only_dangers)))
        return;
    map_put(&reader->named, key, reader);
    batch_warn(reader->diags, line, "this job does not get $%s, so it is empty%s%s", name,
               is_schedulers(name) ? "" : " unless a profile or a sourced file sets it",
               is_danger ? ", and rm would then remove other files than were meant" : "");
}

static void check_variables(struct reader *reader, const char *text, int line)
{
    const char *removal = batch_find_word(text, "rm");
    const char *removal_end = removal ? removal + strcspn(removal, ";&|") : NULL;
    /* In single quotes, a scheduler's variable is for a task to expand. */
    bool in_single = false, in_double = false;
    for (const char *c = text; *c; c++) {
        in_single ^= *c == '\'' && !in_double;
        in_double ^= *c == '"' && !in_single;
        const char *start = c + 1 + (*c == '$' && c[1] == '{');
        size_t length = *c == '$' ? name_length(start) : 0;
        AUTO_FREE char *name = length ? xstrndup(start, MIN(length, NAME_MOST_BYTES)) : NULL;
        if (name && !(in_single && is_schedulers(name)))
            check_variable(reader, name, removal && c > removal && c < removal_end, line);
        c += *c == '\\' && c[1];
    }
}

/* The word of `text` that speaks of a GPU, or NULL. The caller frees it. */
static char *find_gpu_word(const char *text, bool is_option)
{
    static const char *const hints[] = {"gpu",  "cuda",     "nvidia-smi", "cudnn", "nccl",
                                        "rocm", "torchrun", "deepspeed",  "--nv "};
    static const char *const option_hints[] = {"a100",    "a40",   "dgx",  "gtx",  "h100",
                                               "h200",    "k80",   "l40",  "p100", "rtx",
                                               "system=", "tesla", "v100", "volta"};
    size_t count = ARRAY_LEN(hints) + (is_option ? ARRAY_LEN(option_hints) : 0);
    for (size_t i = 0; i < count; i++) {
        const char *hint = i < ARRAY_LEN(hints) ? hints[i] : option_hints[i - ARRAY_LEN(hints)];
        const char *found = strcasestr(text, hint);
        while (found && strncasecmp(found, "gpulot", strlen("gpulot")) == 0)
            found = strcasestr(found + 1, hint);
        while (found && found > text && !isspace((unsigned char)found[-1]))
            found--;
        if (found)
            return xstrndup(found, MIN(strcspn(found, " \t"), NAME_MOST_BYTES));
    }
    return NULL;
}

static bool warn_of_gpu_word(const struct reader *reader, const char *text, bool is_option,
                             int line)
{
    AUTO_FREE char *word = find_gpu_word(text, is_option);
    if (word)
        batch_warn(reader->diags, line,
                   "'%s' suggests a GPU, but the job asks for none and gets none; %s asks for one",
                   word, reader->lint->job->dialect->gpu_option);
    return word;
}

/* At many sites the queue gives the cards. */
static void check_wants_gpu(const struct reader *reader)
{
    const struct batch_job *job = reader->lint->job;
    const struct batch_plan *plan = reader->lint->plan;
    if (!plan->resources_known || plan->resources.declines_gpus || plan->resources.whole.gpus ||
        batch_resources_totals(&plan->resources).gpus)
        return;
    for (size_t place = 0; place < job->options.count; place++) {
        const struct batch_option *option = &job->options.items[place];
        AUTO_FREE char *text = xasprintf("%s %s", option->value ? option->value : "", option->name);
        if (job->dialect->option_schedules(option->name) &&
            warn_of_gpu_word(reader, text, true, option->line))
            return;
    }
    for (size_t i = 0; i < reader->lines.count; i++) {
        if (warn_of_gpu_word(reader, reader->lines.items[i], false, (int)i + 1))
            return;
    }
}

static void check_interpreter(const struct reader *reader)
{
    AUTO_STRINGS struct strings words = {0};
    batch_script_command(reader->lint->script, "", "/bin/sh", &words);
    const char *program = words.items[0],
               *path = environment_get(reader->lint->environment, "PATH");
    /* A profile may add to the job's PATH, so ours is searched too. */
    bool by_env =
        string_equal(basename(program), "env") && words.count > 2 && !strpbrk(words.items[1], "= ");
    const char *name = by_env ? words.items[1] : program;
    AUTO_FREE char *found = path_find_program(name, path),
                   *found_here = path_find_program(name, getenv("PATH"));
    if (!found && !found_here)
        batch_warn(reader->diags, 1,
                   "the script cannot start: its interpreter %.200s is not on PATH", name);
    else if (strchr(name, '/') && access(name, X_OK) < 0)
        batch_warn(reader->diags, 1, "the script cannot start: its interpreter %.200s: %s", name,
                   strerror(errno));
}

static bool has_modules(const struct reader *reader)
{
    glob_t found = {0};
    bool in_profile = glob("/etc/profile.d/*[Mm]od*", 0, NULL, &found) == 0;
    globfree(&found);
    return in_profile || getenv("MODULESHOME") || getenv("MODULEPATH") ||
           map_get(&reader->provided, "MODULEPATH");
}

static void check_commands(struct reader *reader, const char *text, int line)
{
    const struct batch_dialect *dialect = reader->lint->job->dialect;
    bool may_span = reader->lint->plan->resources.hosts != 1 &&
                    reader->lint->plan->resources_known &&
                    (batch_resources_totals(&reader->lint->plan->resources).tasks > 1 ||
                     reader->lint->plan->resources.demand.most_hosts > 1);
    if (strstr(text, "module load") && is_first(reader, "module ") && !has_modules(reader))
        batch_warn(reader->diags, line, "this host seems to have no 'module' command");
    if (may_span && (batch_find_word(text, "ssh") || batch_find_word(text, "pdsh")) &&
        is_first(reader, "ssh "))
        batch_warn(
            reader->diags, line,
            "what ssh starts is outside the job, and is not kept to its cards; use %s or mpirun",
            dialect->task_command);
    if (may_span && (strstr(text, "-x CUDA_VISIBLE_DEVICES") || strstr(text, "envall")) &&
        is_first(reader, "mask "))
        batch_warn(reader->diags, line,
                   "this sends the first host's CUDA_VISIBLE_DEVICES to the others, whose cards "
                   "differ; leave it out");
    if (dialect->check_line)
        dialect->check_line(text, line, reader->diags);
}

void batch_lint(const struct batch_lint *lint, struct batch_diagnostics *diags)
{
    AUTO(reader_clear) struct reader reader = {lint, .diags = diags};
    split_lines(&reader);
    note_job_variables(&reader);
    for (size_t i = 0; i < reader.lines.count; i++)
        note_script_variables(&reader, reader.lines.items[i]);
    if (!lint->only_dangers) {
        check_interpreter(&reader);
        check_wants_gpu(&reader);
    }
    for (size_t i = 0; i < reader.lines.count; i++) {
        check_variables(&reader, reader.lines.items[i], (int)i + 1);
        if (!lint->only_dangers)
            check_commands(&reader, reader.lines.items[i], (int)i + 1);
    }
}
