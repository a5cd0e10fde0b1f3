/* preflight.h - warns at once of what would make a job fail, or be ignored, after its wait. */
#pragma once

#include "base/json.h"

/* Of a script whose #PBS or #SBATCH lines nothing will read. */
void preflight_directives(char *const *argv);
/* Of that too, of a command that cannot be executed, and of files that cannot be made. `body` is
 * the submission. */
void preflight_submission(char *const *argv, const json_t *body);
