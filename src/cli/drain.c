/* drain and resume. */
#include "cli/verbs.h"

static json_t *ask_of_targets(struct session *session, const struct arguments *arguments,
                              const char *op, struct error *err)
{
    struct strings targets = {arguments->operands, arguments->operand_count};
    return session_ask(session,
                       json_pack("{ss so so sb}", "op", op, "targets", json_from_strings(&targets),
                                 "reason", json_from_bytes(option_value(arguments, "reason")),
                                 "release", option_given(arguments, "release")),
                       err);
}

static int drain(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *reply = ask_of_targets(session, arguments, "drain", err);
    if (reply && option_given(arguments, "release") && !json_get_bool(reply, "released"))
        return error_set(
            err, ERROR_REFUSED,
            "it is drained, but its gpulotd is too old to release the driver; stop that instead");
    return reply ? 0 : -1;
}

static int resume(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO_JSON json_t *reply = ask_of_targets(session, arguments, "resume", err);
    return reply ? 0 : -1;
}

static const struct flag_rule drain_options[] = {
    {"reason", "TEXT", "shown to those whose jobs wait"},
    {"release", NULL,
     "also let go of the driver, for a reset or an upgrade; every card then waits"},
    {0},
};

const struct verb verb_drain = {
    .name = "drain",
    .synopsis = "[--reason TEXT] [--release] [CARD... | NODE]",
    .summary = "start no more jobs on some cards, or on this node",
    .details = "A card is named by its index, UUID or UUID prefix; with no name, it is this\n"
               "node. Running jobs are left to finish, and others wait. It lasts until\n"
               "'gpulot resume'.\n",
    .examples = "  gpulot drain --reason 'noisy fan' 1\n"
                "  gpulot drain\n"
                "  gpulot drain --release 1 && sudo nvidia-smi -i 1 -r && gpulot resume 1\n",
    .syntax = {{drain_options}, .max_operands = SIZE_MAX},
    .perform = drain,
};

const struct verb verb_resume = {
    .name = "resume",
    .synopsis = "[CARD... | NODE]",
    .summary = "put drained or faulted cards, or this node, back in service",
    .details = "A card is named by its index, UUID or UUID prefix; with no name, it is this\n"
               "node. Resuming a card excuses the Xids and memory errors that it has had so far.\n",
    .examples = "  gpulot resume 1\n",
    .syntax = {.max_operands = SIZE_MAX},
    .perform = resume,
};
