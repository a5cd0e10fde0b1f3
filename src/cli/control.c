/* wait, cancel, hold and release. */
#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "cli/select.h"
#include "cli/verbs.h"
#include "launch/tree.h"

static int check_ids_or_all(const struct arguments *arguments, struct error *err)
{
    if (option_given(arguments, "all") == (arguments->operand_count == 0))
        return 0;
    return error_set(err, ERROR_INVALID, "name some jobs, or give --all");
}

static int wait_for(struct session *session, const struct arguments *arguments, struct error *err)
{
    if (check_ids_or_all(arguments, err) < 0)
        return VERB_MISUSED;
    struct strings ids = {arguments->operands, arguments->operand_count};
    AUTO_JSON json_t *reply = session_ask(
        session,
        json_pack("{ss so sb sI so}", "op", "wait", "ids", json_from_strings(&ids), "all",
                  option_given(arguments, "all"), "since_ms", (json_int_t)clock_wall_ms(), "tokens",
                  json_from_bytes(getenv(TOKEN_VARIABLE))),
        err);
    if (!reply)
        return -1;
    const json_t *named = json_object_get(reply, "unsuccessful");
    int64_t count = json_get_integer(reply, "count", 0);
    if (option_given(arguments, "json")) {
        print_json(reply);
        return count > 0;
    }
    for (size_t i = 0; i < json_array_size(named); i++) {
        const json_t *job = json_array_get(named, i);
        log_notice("job %s ended as %s: %s", cell_of(job, "id").text, cell_of(job, "state").text,
                   cell_of(job, "reason").text);
    }
    if (count > (int64_t)json_array_size(named))
        log_notice("%lld jobs in all did not succeed", (long long)count);
    return count > 0;
}

static int act(struct session *session, const struct arguments *arguments, const char *op,
               struct error *err)
{
    bool all = option_given(arguments, "all");
    AUTO_JSON json_t *body = json_pack("{ss sb}", "op", op, "all", all);
    if (selectors_add(body, arguments, err) < 0)
        return VERB_MISUSED;
    if (all ? arguments->operand_count > 0
            : !arguments->operand_count && !selectors_given(arguments)) {
        error_set(err, ERROR_INVALID,
                  string_equal(op, "cancel") ? "name some jobs, or give --all"
                                             : "a job id is missing");
        return VERB_MISUSED;
    }
    return ask_for_each_id(session, TAKE(body), arguments->operands, err);
}

static int cancel(struct session *session, const struct arguments *arguments, struct error *err)
{
    return act(session, arguments, "cancel", err);
}

static int hold(struct session *session, const struct arguments *arguments, struct error *err)
{
    return act(session, arguments, "hold", err);
}

static int release(struct session *session, const struct arguments *arguments, struct error *err)
{
    return act(session, arguments, "release", err);
}

static const struct flag_rule all_option[] = {
    {"all", NULL, "every job of yours; also -a"},
    {0},
};

const struct verb verb_wait = {
    .name = "wait",
    .synopsis = "[--json] ID... | --all",
    .summary = "wait for jobs to end; exit 0 only if all succeeded",
    .details = "With --all it waits for every job of yours, and answers for those that have\n"
               "ended since your last 'wait --all'.\n",
    .examples = "  gpulot wait 12 13 && echo both succeeded\n"
                "  gpulot wait --all\n",
    .syntax = {{all_option, json_option}, .max_operands = SIZE_MAX},
    .perform = wait_for,
};

const struct verb verb_cancel = {
    .name = "cancel",
    .synopsis = "ID... | --all | SELECTOR...",
    .summary = "end jobs: TERM, and KILL after a grace period",
    .details = SELECTOR_DETAILS,
    .examples = "  gpulot cancel 12 14.3\n"
                "  gpulot cancel --name 'sweep-*' --state queued\n"
                "  gpulot cancel --all\n",
    .syntax = {{all_option, selector_options}, .max_operands = SIZE_MAX},
    .perform = cancel,
};

const struct verb verb_hold = {
    .name = "hold",
    .synopsis = "ID... | SELECTOR...",
    .details = SELECTOR_DETAILS,
    .summary = "keep waiting jobs from starting",
    .examples = "  gpulot hold 12 13\n",
    .syntax = {{selector_options}, .max_operands = SIZE_MAX},
    .perform = hold,
};

const struct verb verb_release = {
    .name = "release",
    .synopsis = "ID... | SELECTOR...",
    .details = SELECTOR_DETAILS,
    .summary = "let held jobs start",
    .examples = "  gpulot release 12 13\n",
    .syntax = {{selector_options}, .max_operands = SIZE_MAX},
    .perform = release,
};
