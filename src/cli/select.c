#include "cli/select.h"

#include "base/account.h"
#include "base/log.h"
#include "cli/job_options.h"
#include "job/state.h"

const struct flag_rule selector_options[] = {
    {"user", "NAME", "only that user's jobs"},
    {"name", "PATTERN", "only jobs so named; * and ? match as in a shell"},
    {"state", "STATE,...", "only jobs in those states, such as queued"},
    {"project", "NAME", "only that project's jobs"},
    {0},
};

bool selectors_given(const struct arguments *arguments)
{
    return option_given(arguments, "user") || option_given(arguments, "name") ||
           option_given(arguments, "state") || option_given(arguments, "project");
}

static void read_states(const struct arguments *arguments, struct strings *states)
{
    for (size_t i = 0; i < arguments->option_count; i++) {
        if (string_equal(arguments->options[i].name, "state"))
            strings_split(states, arguments->options[i].value, ',');
    }
}

bool selectors_want_ended(const struct arguments *arguments)
{
    AUTO_STRINGS struct strings states = {0};
    read_states(arguments, &states);
    bool ended = false;
    for (size_t i = 0; i < states.count; i++)
        ended = ended || job_state_ended(job_state_from_name(states.items[i]));
    return ended;
}

int selectors_add(json_t *body, const struct arguments *arguments, struct error *err)
{
    if (!selectors_given(arguments))
        return 0;
    AUTO_STRINGS struct strings states = {0};
    read_states(arguments, &states);
    for (size_t i = 0; i < states.count; i++) {
        if (job_state_from_name(states.items[i]) == JOB_STATE_COUNT)
            return error_set(err, ERROR_INVALID,
                             "--state: '%.80s' is not queued, held, running, clearing, done, "
                             "failed, cancelled, timeout or lost",
                             states.items[i]);
    }
    const char *user = option_value(arguments, "user");
    body_needs_steering(body);
    return json_object_set_new(body, "select",
                               json_pack("{so so so so so}", "project",
                                         json_from_bytes(option_value(arguments, "project")),
                                         "user", json_from_bytes(user), "uid",
                                         json_known(user ? account_uid(user) : UNKNOWN), "name",
                                         json_from_bytes(option_value(arguments, "name")), "states",
                                         json_from_strings(&states)));
}

int ask_for_each_id(struct session *session, json_t *body, char *const *ids, struct error *err)
{
    AUTO_JSON json_t *common = body;
    if (!*ids) {
        AUTO_JSON json_t *reply = session_ask(session, TAKE(common), err);
        return reply ? 0 : -1;
    }
    int status = 0;
    for (; *ids; ids++) {
        json_t *request = json_copy(common);
        json_object_set_new(request, "id", json_from_bytes(*ids));
        AUTO_JSON json_t *reply = session_ask(session, request, err);
        if (!reply && session->socket < 0)
            return -1;
        if (!reply) {
            log_notice("%s", err->text);
            status = 1;
        }
    }
    return status;
}
