#include "job/retry.h"

#include "base/alloc.h"
#include "base/strings.h"
#include "base/text.h"

#define QUICK_FAILURE_MS 60000
#define PAUSE_LEAST_MS INT64_C(1000)
/* So the longest pause is about four minutes. */
#define PAUSE_DOUBLINGS_MOST 8

int retry_on_parse(const char *text, unsigned *on, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, text, ',');
    unsigned states = 0;
    for (size_t i = 0; i < names.count; i++) {
        enum job_state state = job_state_from_name(names.items[i]);
        if (!job_state_failed(state))
            return error_set(err, ERROR_INVALID, "'%.80s' is not failed, timeout or lost",
                             names.items[i]);
        states |= 1U << state;
    }
    *on = states;
    return 0;
}

struct label retry_on_label(unsigned on)
{
    AUTO_TEXT struct text names = {0};
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++) {
        if (on & 1U << state)
            text_addf(&names, "%s%s", names.length ? "," : "", job_state_name(state));
    }
    struct label label;
    STRING_COPY(label.text, text_get(&names));
    return label;
}

bool retry_is_due(struct retry_policy policy, int retries_used, enum job_state end, bool warned)
{
    unsigned states = 1U << end | (end == JOB_FAILED && warned ? 1U << JOB_TIMEOUT : 0);
    return retries_used < policy.retries && (policy.on & states);
}

int64_t retry_pause_ms(int retries_used, enum job_state end, int64_t ran_ms)
{
    if (end == JOB_TIMEOUT || ran_ms >= QUICK_FAILURE_MS)
        return 0;
    return PAUSE_LEAST_MS << MIN(retries_used, PAUSE_DOUBLINGS_MOST);
}
