/* gpulot-cluster - `gpulot cluster`, and the two helpers of a gpulotd that is in one. It is the
 * only program that loads libpq. */
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/help.h"
#include "base/log.h"
#include "cluster/admin.h"
#include "cluster/head.h"
#include "cluster/link.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: gpulot cluster COMMAND [FLAG...] [URL | HOST]\n"
    "  make a cluster in a PostgreSQL database, and put hosts in it\n"
    "\n"
    "A URL is one of libpq's. '-' reads it from standard input.\n"
    "\n"
    "Commands:\n"
    "  init    make the cluster's tables in the database at URL\n"
    "  join    put this host in the cluster at URL, or give it a new URL\n"
    "  leave   take this host out\n"
    "  gone    say that the silent HOST has stopped for good, with its jobs\n"
    "  status  say which host schedules\n"
    "\n"
    "Flags:\n"
    "  --force  leave without telling the database\n"
    "  --json   give the status as JSON\n"
    "\n"
    "Examples:\n"
    "  gpulot cluster init postgresql://gpulot:PASSWORD@db/gpulot\n"
    "  gpulot cluster join - < url.txt\n"
    "  gpulot cluster gone node7\n";

/* The stored credential is whole. Whoever started the daemon has no say in it. */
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

/* `identity` is NULL for the head. */
static int help_daemon(const char *kind, const char *identity)
{
    struct error err;
    AUTO_INSTANCE struct instance instance = {0};
    log_with_times();
    forget_libpq_variables();
    int result = instance_find(
        &instance, string_equal(kind, "system") ? INSTANCE_SYSTEM : INSTANCE_PRIVATE, &err);
    if (result == 0 && identity)
        return link_run(&instance, identity);
    if (result == 0 && head_run(&instance, &err) == 0)
        return 0;
    log_notice("%s: %s", identity ? "the link" : "no longer scheduling", err.text);
    return 1;
}

static int misuse(const char *problem, const char *word, const char *hint)
{
    log_notice("%s%.80s%s%s", problem, word, *word ? "'" : "", hint);
    fputs("Usage: gpulot cluster init|join URL, leave, gone HOST, status  (--help says more)\n",
          stderr);
    return EXIT_USAGE;
}

static int perform(const char *command, const char *operand, bool flagged, struct error *err)
{
    if (string_equal(command, "init"))
        return admin_init(operand, err);
    AUTO(session_close) struct session session;
    if (session_open(&session, err) < 0)
        return -1;
    if (string_equal(command, "join"))
        return admin_join(&session, operand, err);
    if (string_equal(command, "gone"))
        return admin_gone(&session, operand, err);
    return (string_equal(command, "leave") ? admin_leave : admin_status)(&session, flagged, err);
}

static int administer(char **words)
{
    static const struct {
        const char *name, *operand, *flag;
    } commands[] = {{"init", "the URL", ""},
                    {"join", "the URL", ""},
                    {"leave", NULL, "--force"},
                    {"gone", "the host", ""},
                    {"status", NULL, "--json"}};
    if (!*words)
        return misuse("the command is missing", "", "");
    size_t at = 0;
    while (at < ARRAY_LEN(commands) && !string_equal(commands[at].name, *words))
        at++;
    if (at == ARRAY_LEN(commands))
        return misuse(**words == '-' ? "unknown flag '" : "unknown command '",
                      strchr(*words, ':') ? "URL" : *words, help_hint(usage, *words).text);
    const char *operand = NULL;
    bool flagged = false;
    for (char **word = words + 1; *word; word++) {
        if (**word && string_equal(*word, commands[at].flag))
            flagged = true;
        else if (**word == '-' && (*word)[1])
            return misuse("unknown flag '", *word, help_hint(usage, *word).text);
        else if (operand || !commands[at].operand)
            return misuse("there are too many words", "", "");
        else
            operand = *word;
    }
    if (commands[at].operand && !operand)
        return misuse(commands[at].operand, "", " is missing");
    struct error err;
    if (perform(*words, operand, flagged, &err) == 0)
        return fflush(stdout) != 0;
    log_notice("%s", err.text);
    return 1;
}

int main(int argc, char **argv)
{
    if (argc == 4 && string_equal(argv[1], "--link"))
        return help_daemon(argv[2], argv[3]);
    if (argc == 3 && string_equal(argv[1], "--head"))
        return help_daemon(argv[2], NULL);
    for (int i = 1; i < argc; i++) {
        if (string_equal(argv[i], "--help") || string_equal(argv[i], "-h"))
            return fputs(usage, stdout) < 0;
        if (string_equal(argv[i], "--version"))
            return puts("gpulot-cluster " GPULOT_VERSION) < 0;
    }
    return argc > 0 ? administer(argv + 1) : EXIT_USAGE;
}
