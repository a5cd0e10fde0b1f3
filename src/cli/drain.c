/* drain and resume. */
#include "cli/verbs.h"

static int ask_of_targets(struct session *session, const struct arguments *arguments,
                          const char *op, struct error *err)
{
    struct strings targets = {arguments->operands, arguments->operand_count};
    AUTO_JSON json_t *reply =
        session_ask(session,
                    json_pack("{ss so so}", "op", op, "targets", json_from_strings(&targets),
                              "reason", json_from_bytes(option_value(arguments, "reason"))),
                    err);
    return reply ? 0 : -1;
}

static int drain(struct session *session, const struct arguments *arguments, struct error *err)
{
    return ask_of_targets(session, arguments, "drain", err);
}

static int resume(struct session *session, const struct arguments *arguments, struct error *err)
{
    return ask_of_targets(session, arguments, "resume", err);
}

static const struct option_rule drain_options[] = {{"reason", FLAG_VALUED}, {0}};

const struct verb verb_drain = {
    "drain",
    "[--reason TEXT] [CARD... | NODE]",
    "start no more jobs on some cards, or on this node",
    "A card is named by its index, UUID or UUID prefix; with no name, it is this node. Running "
    "jobs\n"
    "are left to finish, and others wait. It lasts until 'gpulot resume'.\n",
    {{drain_options}, .max_operands = SIZE_MAX},
    drain,
    .runs_command = false,
};

const struct verb verb_resume = {
    "resume",
    "[CARD... | NODE]",
    "put drained or faulted cards, or this node, back in service",
    "A card is named by its index, UUID or UUID prefix; with no name, it is this node. Resuming a\n"
    "card excuses the Xids and memory errors that it has had so far.\n",
    {.max_operands = SIZE_MAX},
    resume,
    .runs_command = false,
};
