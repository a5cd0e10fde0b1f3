/* public.h - what --public leaves out. */
#pragma once
#include "base/json.h"

/* Takes out of any report or event what only a job's owner may see, whoever the daemon gave it to;
 * and any reason that names a file or a command. */
void public_redact(json_t *json);
