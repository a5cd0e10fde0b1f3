/* state.h - the folder in which the layout outlasts the plugin. */
#pragma once
#include "nomad/layout.h"

/* From `state_dir`, else GPULOT_HOME, else the user. It need not exist. The caller frees it. */
char *state_folder(const struct host_identity *host, const struct options *options,
                   struct error *err);

/* Makes the folder, and returns a descriptor that keeps all others out of it until it is closed.
 * Fails with ERROR_BUSY if another has one. */
MUST_USE int state_lock(const char *folder, struct error *err);

/* Leaves *layout empty if none is stored, and on failure. */
MUST_USE int state_load(const char *folder, struct layout *layout, struct error *err);

/* Whole or not at all, and on the disk when it returns. These two need the lock. */
MUST_USE int state_save(const char *folder, const struct layout *layout, struct error *err);

/* ERROR_NOT_FOUND if none is stored. */
MUST_USE int state_remove(const char *folder, struct error *err);
