#include "slurm/paths.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "slurm/notation.h"

/* What Slurm writes for the index of a job that is in no array. */
#define NOT_A_MEMBER INT64_C(4294967294)

#define PADDING_MOST 10

static void add_name(struct text *path, const char *name)
{
    /* A job's name must not lead into other folders. */
    for (; *name; name++)
        text_add_bytes(path, *name == '/' ? "_" : name, 1);
}

/* Returns false for a letter that stands for nothing. */
static bool add_field(const struct slurm_path_facts *facts, char letter, int width,
                      struct text *path)
{
    struct job_id id = facts->job->id;
    const int64_t numbers[] = {id.number,           id.index == NO_INDEX ? NOT_A_MEMBER : id.index,
                               slurm_id_number(id), slurm_id_number(id),
                               facts->node_id,      facts->step,
                               facts->task};
    const char *letters = "AajJnst", *found = letter ? strchr(letters, letter) : NULL;
    if (letter == 's' && facts->step == SLURM_BATCH_STEP)
        text_add(path, "batch");
    else if (found)
        text_addf(path, "%0*" PRId64, width, numbers[found - letters]);
    else if (letter == 'x' || letter == 'u' || (letter == 'N' && facts->node))
        add_name(path, letter == 'x'   ? facts->job->name
                       : letter == 'u' ? facts->user
                                       : facts->node);
    else if (letter == '%')
        text_add(path, "%");
    else
        return false;
    if (letter == 'J' && facts->step != SLURM_BATCH_STEP)
        text_addf(path, ".%" PRId64, facts->step);
    return true;
}

char *slurm_path_of(const struct slurm_path_facts *facts, const char *pattern)
{
    if (strcasecmp(pattern, "none") == 0)
        return xstrdup("/dev/null");
    struct text path = {0};
    if (*pattern != '/')
        text_addf(&path, "%s/", string_equal(facts->directory, "/") ? "" : facts->directory);
    /* A backslash anywhere turns the whole pattern into plain text. */
    bool is_plain = strchr(pattern, '\\');
    for (const char *c = pattern; *c; c++) {
        size_t digits = *c == '%' && !is_plain ? strspn(c + 1, "0123456789") : 0;
        int width = digits ? (int)MIN(strtol(c + 1, NULL, 10), PADDING_MOST) : 0;
        if (*c == '%' && !is_plain && add_field(facts, c[1 + digits], width, &path))
            c += 1 + digits;
        else if (*c != '\\')
            text_add_bytes(&path, c, 1);
    }
    return text_take(&path);
}

bool slurm_pattern_has(const char *pattern, const char *letters)
{
    for (const char *c = pattern; (c = strchr(c, '%')) && *(c += 1 + strspn(c + 1, "0123456789"));
         c++) {
        if (strchr(letters, *c))
            return true;
    }
    return false;
}

char *slurm_job_directory(const struct batch_job *job)
{
    const char *given = batch_option_value(&job->options, "chdir");
    if (!given || string_equal(given, ".") || string_equal(given, "./"))
        return xstrdup(job->directory);
    return *given == '/' ? xstrdup(given) : xasprintf("%s/%s", job->directory, given);
}

const char *slurm_job_pattern(const struct batch_job *job, enum batch_stream stream)
{
    const char *output = batch_option_value(&job->options, "output"),
               *error = batch_option_value(&job->options, "error");
    if (stream == BATCH_ERRORS && error)
        return error;
    return output                                      ? output
           : batch_option_find(&job->options, "array") ? "slurm-%A_%a.out"
                                                       : "slurm-%j.out";
}

char *slurm_job_path(const struct batch_job *job, const char *pattern, const char *user,
                     const char *node)
{
    AUTO_FREE char *directory = slurm_job_directory(job);
    return slurm_path_of(
        &(struct slurm_path_facts){job, directory, user, node, .step = SLURM_BATCH_STEP}, pattern);
}
