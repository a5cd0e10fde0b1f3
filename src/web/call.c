#include "web/call.h"

#include "base/alloc.h"
#include "job/id.h"

#define ID_MARK "{id}"

/* Sets *id, which the caller frees, to what stands for the pattern's ID_MARK. */
static bool path_matches(const char *pattern, const char *path, char **id)
{
    const char *mark = strstr(pattern, ID_MARK);
    if (!mark)
        return string_equal(pattern, path);
    size_t before = (size_t)(mark - pattern);
    if (strncmp(pattern, path, before) != 0)
        return false;
    size_t length = strcspn(path + before, "/");
    if (!length || !string_equal(mark + strlen(ID_MARK), path + before + length))
        return false;
    *id = xstrndup(path + before, length);
    return true;
}

static int read_path(struct call *call, const char *path, struct error *err)
{
    AUTO_FREE char *text = NULL;
    call->endpoint = endpoints;
    while (call->endpoint->path && !path_matches(call->endpoint->path, path, &text))
        call->endpoint++;
    if (!call->endpoint->path)
        return error_set(err, ERROR_NOT_FOUND,
                         "there is no " API_PREFIX "%.80s; " API_PREFIX
                         "openapi.json lists what there is",
                         path);
    if (!text)
        return 0;
    struct job_id id;
    if (job_id_parse(text, &id, err) < 0)
        return -1;
    call->id = job_id_label(id);
    return 0;
}

struct call *call_new(const char *path, const struct parameters *parameters, struct error *err)
{
    AUTO_CALL struct call *call = xcalloc(1, sizeof *call);
    if (read_path(call, path, err) < 0)
        return NULL;
    const struct syntax syntax = {
        .options = {call->endpoint->options[0], call->endpoint->options[1]}};
    if (parameters_to_words(parameters, &syntax, &call->words, err) < 0 ||
        arguments_parse(&call->arguments, &syntax,
                        call->words.count ? call->words.items : (char *[]){NULL}, err) < 0)
        return NULL;
    return TAKE(call);
}

void call_free(struct call *call)
{
    if (!call)
        return;
    arguments_clear(&call->arguments);
    strings_clear(&call->words);
    free(call);
}

char *call_key(const struct call *call)
{
    AUTO_JSON json_t *key =
        json_pack("[sso]", call->endpoint->path, call->id.text, json_from_strings(&call->words));
    return json_compact(key);
}
