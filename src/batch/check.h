/* check.h - `gpulot DIALECT check`: reports each script's resources and diagnostics, with no
 * daemon. */
#pragma once
#include "batch/submission.h"

/* Plans the submission, whose script has been read, as the dialect's submit command would. Returns
 * the members of the report that give its resources. */
typedef json_t *batch_examiner(const struct batch_client *client,
                               struct batch_submission *submission);

/* Returns the exit status. */
int batch_check(const struct batch_client *client, batch_examiner *examine, char *const *paths,
                bool json);
