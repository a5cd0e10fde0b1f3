#include "pbs/client.h"

#include <stdlib.h>

#include "base/log.h"
#include "pbs/notation.h"

int pbs_client_id(const struct batch_client *client, const char *text, struct job_id *id,
                  struct error *err)
{
    struct job_id number = {strtoll(text, NULL, 10), NO_INDEX};
    return pbs_id_parse(text, batch_client_server(client, number), id, err);
}

int pbs_complain_of_job(const char *operand, const struct error *err)
{
    if (err->kind != ERROR_NOT_FOUND) {
        log_notice("%s", err->text);
        return 1;
    }
    log_notice("Unknown Job Id Error %s (%s)", operand, err->text);
    return PBS_EXIT_UNKNOWN_JOB;
}
