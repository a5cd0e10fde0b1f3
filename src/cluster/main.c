/* gpulot-cluster - `gpulot cluster`, and the two helpers of a gpulotd that is in one. It is the
 * only program that loads libpq. */
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/program.h"
#include "cluster/admin.h"
#include "cluster/controller/controller.h"
#include "cluster/db/db_proxy.h"

static const struct flag_rule leave_flags[] = {
    {"force", NULL, "leave without telling the database"}, {0}};
static const struct flag_rule status_flags[] = {{"json", NULL, "give the status as JSON"}, {0}};

enum verb { VERB_INIT, VERB_JOIN, VERB_LEAVE, VERB_GONE, VERB_STATUS, VERB_PROXY, VERB_CONTROLLER };

static const struct subcommand verbs[] = {
    [VERB_INIT] = {"init",
                   "make the cluster's tables in the database at URL",
                   {.secret = true, .min_operands = 1, .max_operands = 1, .operand = "the URL"}},
    [VERB_JOIN] = {"join",
                   "put this host in the cluster at URL, or give it a new URL",
                   {.secret = true, .min_operands = 1, .max_operands = 1, .operand = "the URL"}},
    [VERB_LEAVE] = {"leave", "take this host out", {{leave_flags}, .secret = true}},
    [VERB_GONE] = {"gone",
                   "say that the silent HOST has stopped for good, with its jobs",
                   {.secret = true, .min_operands = 1, .max_operands = 1, .operand = "the host"}},
    [VERB_STATUS] = {"status", "say which host schedules", {{status_flags}, .secret = true}},
    /* gpulotd starts these. The first operand is "system" or "private". */
    [VERB_PROXY] =
        {"--link",
         NULL,
         {.command = true, .min_operands = 2, .max_operands = 3, .operand = "an operand"}},
    [VERB_CONTROLLER] = {"--head",
                         NULL,
                         {.min_operands = 1, .max_operands = 1, .operand = "an operand"}},
};

static const struct program program = {
    .name = "gpulot cluster",
    .synopsis = "COMMAND [FLAG...] [URL | HOST]",
    .summary = "make a cluster in a PostgreSQL database, and put hosts in it",
    .details = "A URL is one of libpq's. '-' reads it from standard input.\n",
    .examples = "  gpulot cluster init postgresql://gpulot:PASSWORD@db/gpulot\n"
                "  gpulot cluster join - < url.txt\n"
                "  gpulot cluster gone node7\n",
    .version = "gpulot-cluster " GPULOT_VERSION,
    .syntax.secret = true,
    .subcommands = verbs,
    .subcommand_count = ARRAY_LEN(verbs),
};

/* The stored membership has all of libpq's settings. Whoever started the daemon has no say in them.
 */
static void forget_libpq_variables(void)
{
    AUTO_STRINGS struct strings names = {0};
    for (char **entry = environ; *entry; entry++) {
        if (string_starts(*entry, "PG"))
            strings_addf(&names, "%.*s", (int)strcspn(*entry, "="), *entry);
    }
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
}

/* `identity` is NULL for the controller. */
static int help_daemon(const char *kind, const char *identity, const char *instance_ids)
{
    struct error err;
    AUTO_INSTANCE struct instance instance = {0};
    log_with_times();
    forget_libpq_variables();
    int result = instance_find(
        &instance, string_equal(kind, "system") ? INSTANCE_SYSTEM : INSTANCE_PRIVATE, &err);
    if (result == 0 && identity)
        return db_proxy_run(&instance, identity, instance_ids);
    if (result == 0 && controller_run(&instance, &err) == 0)
        return 0;
    log_notice("%s: %s", identity ? "the database proxy" : "no longer scheduling", err.text);
    return 1;
}

static int administer(const struct arguments *arguments, struct error *err)
{
    const char *operand = arguments->operands[0];
    if (arguments->subcommand == VERB_INIT)
        return admin_init(operand, err);
    AUTO(session_close) struct session session;
    if (session_open(&session, err) < 0)
        return -1;
    switch (arguments->subcommand) {
    case VERB_JOIN:
        return admin_join(&session, operand, err);
    case VERB_GONE:
        return admin_gone(&session, operand, err);
    case VERB_LEAVE:
        return admin_leave(&session, option_given(arguments, "force"), err);
    default:
        return admin_status(&session, option_given(arguments, "json"), err);
    }
}

int main(int argc, char **argv)
{
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, argv + (argc > 0), &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    if (arguments.subcommand == VERB_PROXY || arguments.subcommand == VERB_CONTROLLER)
        return help_daemon(arguments.operands[0], arguments.operands[1],
                           arguments.operand_count > 2 ? arguments.operands[2] : "");
    struct error err;
    if (administer(&arguments, &err) == 0)
        return fflush(stdout) != 0;
    log_notice("%s", err.text);
    return 1;
}
