#include "web/public.h"

#include <errno.h>

#include "base/text.h"
#include "job/spec.h"

#define WITHHELD "the reason names a file or a command, so it is not shown in public"

/* A job that cannot begin has its directory, output file or program in its reason, and a card may
 * have a prolog's last words. */
static bool names_file(const json_t *object, const char *reason)
{
    int64_t exit_code = json_get_integer(object, "exit_code", 0);
    return strchr(reason, '/') || strstr(reason, "command not found") ||
           strstr(reason, strerror(EACCES)) || exit_code == 126 || exit_code == 127;
}

static json_t *replacement(const json_t *object, const char *key, const json_t *value)
{
    static const char *const reasons[] = {"reason",         "member_reason", "message",
                                          "drain_reason",   "health_reason", "withheld",
                                          "cluster_problem"};
    if (string_index(job_private_keys, ARRAY_LEN(job_private_keys), key) >= 0)
        return json_null();
    if (json_is_string(value) && string_index(reasons, ARRAY_LEN(reasons), key) >= 0 &&
        names_file(object, json_string_value(value)))
        return json_string(WITHHELD);
    return NULL;
}

void public_redact(json_t *json)
{
    for (size_t i = 0; i < json_array_size(json); i++)
        public_redact(json_array_get(json, i));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at)) {
        const char *key = json_object_iter_key(at);
        json_t *other = replacement(json, key, json_object_iter_value(at));
        if (other)
            json_object_iter_set_new(json, at, other);
        /* The keys of these two are their users' own. */
        else if (!string_equal(key, "parameters") && !string_equal(key, "labels"))
            public_redact(json_object_iter_value(at));
    }
}
