/* What `gpulot web` reads of a request. The input's lines are its target, and its headers Host,
 * Origin, Authorization and Range. Nothing may pass without the token, and a range must lie within
 * its file. */
#include "fuzz.h"
#include "job/id.h"
#include "web/access.h"
#include "web/call.h"
#include "web/public.h"
#include "web/range.h"

#define TOKEN "0123456789abcdef0123456789abcdef"

static void try_target(char *target, const char *authorization, struct error *err)
{
    const char *path = strsep(&target, "?");
    AUTO_PARAMETERS struct parameters parameters = {0};
    if (!accepted(parameters_parse(&parameters, target, err) == 0, err))
        return;
    CHECK(parameters.names.count == parameters.values.count &&
          parameters.names.count <= PARAMETERS_MOST);

    const struct access access = {.token = TOKEN};
    const char *token = parameters_get(&parameters, "token");
    if (accepted(access_check_token(&access, authorization, token, err) == 0, err))
        CHECK((token && string_equal(token, TOKEN)) ||
              (authorization && strstr(authorization, TOKEN)));

    AUTO_CALL struct call *call = call_new(path, &parameters, err);
    if (!accepted(call, err))
        return;
    CHECK(!call->arguments.operand_count && !call->arguments.help);
    CHECK(!*call->id.text == !strchr(call->endpoint->path, '{'));
    CHECK(!*call->id.text || job_id_parse(call->id.text, &(struct job_id){0}, NULL) == 0);
    AUTO_FREE char *key = call_key(call);
    CHECK(strstr(key, call->endpoint->path));
}

static void try_site(const char *host, const char *origin, struct error *err)
{
    const struct access access = {.names = {(char *[]){"localhost", NULL}, 1}};
    if (!accepted(access_check_site(&access, host, origin, err) == 0, err))
        return;
    CHECK(host && (strcasestr(host, "localhost") == host ||
                   !host[strspn(host, "0123456789abcdefABCDEF.:[]")]));
    CHECK(!origin || strcasestr(origin, host));
}

static void try_range(const char *header)
{
    static const int64_t sizes[] = {0, 1, 1000, INT64_MAX};
    struct range range = range_parse(header);
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        int64_t first, end;
        bool has_any = range_apply(range, sizes[i], &first, &end);
        CHECK(0 <= first && first <= end && end <= sizes[i]);
        CHECK(has_any ? first < end || !sizes[i] : first == end);
    }
}

static void try_redaction(const char *text)
{
    AUTO_JSON json_t *job = json_loads(text, 0, NULL);
    public_redact(job);
    const json_t *command = json_object_get(job, "command");
    CHECK(!command || json_is_null(command));
    CHECK(!strchr(json_get_string(job, "reason", ""), '/'));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FREE char *text = fuzz_string(bytes, length);
    try_redaction(text);
    char *rest = text, *target = strsep(&rest, "\n");
    const char *host = strsep(&rest, "\n"), *origin = strsep(&rest, "\n");
    const char *authorization = strsep(&rest, "\n"), *range = strsep(&rest, "\n");
    struct error err = {0};
    try_target(target, authorization, &err);
    try_site(host, origin && *origin ? origin : NULL, &err);
    try_range(range);
    return 0;
}
