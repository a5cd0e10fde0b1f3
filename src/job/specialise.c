/* The part of spec.h that makes a submission's description that of one of its jobs. */
#include "base/alloc.h"
#include "job/spec.h"

static char *expand(const struct grid *grid, int index, const char *template)
{
    struct text text = {0};
    grid_expand(grid, index, NULL, template, &text);
    return text_take(&text);
}

char *job_name_of(const char *name, const struct grid *grid, int index)
{
    AUTO_FREE char *whole = expand(grid, index, name);
    char cut[JOB_NAME_MAX_BYTES + 1];
    STRING_COPY(cut, whole);
    return xstrdup(cut);
}

/* Braces in the name of the job's directory are not the user's words. */
static char *expand_path(const struct job_spec *spec, const struct grid *grid, int index,
                         const struct strings *more, const char *path)
{
    if (!path || !spec->exec.paths_expand)
        return xstrdup(path);
    const char *directory = spec->exec.attrs.directory;
    size_t kept = directory && string_starts(path, directory) ? strlen(directory) : 0;
    struct text text = {0};
    text_add_bytes(&text, path, kept);
    grid_expand(grid, index, more, path + kept, &text);
    return text_take(&text);
}

char *job_spec_path(const struct job_spec *spec, struct job_id id, const char *path)
{
    AUTO_STRINGS struct strings more = {0};
    strings_add(&more, "id");
    strings_add(&more, job_id_label(id).text);
    strings_add(&more, "index");
    strings_addf(&more, "%d", MAX(id.index, 0));
    return expand_path(spec, &spec->exec.grid, id.index, &more, path);
}

static void replace(char **string, char *value)
{
    free(*string);
    *string = value;
}

void job_spec_put_name_in_paths(struct job_spec *spec)
{
    for (size_t i = 0; i < spec->exec.grid.count; i++) {
        if (string_equal(spec->exec.grid.parameters[i].name, "name"))
            return;
    }
    AUTO_STRINGS struct strings more = {0};
    strings_add(&more, "name");
    strings_add(&more, spec->name);
    replace(&spec->exec.output, expand_path(spec, &(struct grid){0}, 0, &more, spec->exec.output));
    replace(&spec->exec.error, expand_path(spec, &(struct grid){0}, 0, &more, spec->exec.error));
}

static void specialise_path(struct job_spec *spec, struct job_id id, char **path)
{
    char *own = job_spec_path(spec, id, *path);
    const char *slash = own && *path ? strrchr(*path, '/') : NULL;
    if (slash && strncmp(own, *path, (size_t)(slash - *path)) != 0)
        spec->exec.makes_folders = true;
    replace(path, own);
}

void job_spec_specialise(struct job_spec *spec, struct job_id id)
{
    struct job_exec *exec = &spec->exec;
    specialise_path(spec, id, &exec->output);
    specialise_path(spec, id, &exec->error);
    exec->paths_expand = false;
    if (!exec->grid.count)
        return;
    for (size_t i = 0; i < exec->argv.count; i++)
        replace(&exec->argv.items[i], expand(&exec->grid, id.index, exec->argv.items[i]));
    replace(&spec->name, job_name_of(spec->name, &exec->grid, id.index));
    grid_clear(&exec->grid);
}
