/* pbs_tmrsh: a remote shell that stays inside the job that calls it. */
#include <unistd.h>

#include "base/account.h"
#include "base/log.h"
#include "batch/mpi.h"
#include "pbs/commands.h"

int pbs_tmrsh(struct batch_client *client, int argc, char **argv)
{
    (void)client;
    /* As with rsh, options may stand on either side of the host. */
    char *host = NULL;
    int place = 1;
    for (; place < argc && (!host || *argv[place] == '-'); place++) {
        if (*argv[place] != '-') {
            host = argv[place];
        } else if (string_equal(argv[place], "-l") && place + 1 < argc) {
            if (!string_equal(argv[++place], account_label(geteuid()).text)) {
                log_notice("-l: a task runs as its job's owner, and not as %.80s", argv[place]);
                return BATCH_MISUSED;
            }
        } else if (!string_equal(argv[place], "-n")) {
            return BATCH_MISUSED;
        }
    }
    if (place == argc)
        return BATCH_MISUSED;
    argv[place - 1] = host;
    return batch_remote_shell(&pbs_dialect, argv + place - 1);
}
