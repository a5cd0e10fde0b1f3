#include "api/selectors.h"

#include "base/account.h"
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

/* Whether --state names a state that only an ended job has. */
static bool selectors_want_ended(const struct arguments *arguments)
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

json_t *selectors_jobs_request(const struct arguments *arguments, const char *id, struct error *err)
{
    bool all = option_given(arguments, "all") || selectors_want_ended(arguments) || id;
    AUTO_JSON json_t *request =
        json_pack("{ss sb sb so*}", "op", "jobs", "all", all, "mine",
                  option_given(arguments, "mine"), "id", id ? json_from_bytes(id) : NULL);
    return selectors_add(request, arguments, err) < 0 ? NULL : TAKE(request);
}
