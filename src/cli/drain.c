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

static const struct flag_rule drain_options[] = {
    {"reason", "TEXT", "shown to those whose jobs wait"},
    {0},
};

const struct verb verb_drain = {
    .name = "drain",
    .synopsis = "[--reason TEXT] [CARD... | NODE]",
    .summary = "start no more jobs on some cards, or on this node",
    .details = "A card is named by its index, UUID or UUID prefix; with no name, it is this\n"
               "node. Running jobs are left to finish, and others wait. It lasts until\n"
               "'gpulot resume'.\n",
    .examples = "  gpulot drain --reason 'noisy fan' 1\n"
                "  gpulot drain\n",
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
