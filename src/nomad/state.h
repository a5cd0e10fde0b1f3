/* state.h - stores the layout in the plugin's state folder. */
#pragma once
#include "nomad/layout.h"

/* `state_dir`, else GPULOT_HOME, else a default. It need not exist. The caller frees it. */
char *state_folder(const struct host_identity *host, const struct options *options,
                   struct error *err);

/* Makes and locks the folder, and returns the lock's descriptor. ERROR_BUSY if already locked. */
MUST_USE int state_lock(const char *folder, struct error *err);

/* Leaves *layout empty if none is stored, and on failure. */
MUST_USE int state_load(const char *folder, struct layout *layout, struct error *err);

/* Atomic, and synced when it returns. This and state_remove need the lock. */
MUST_USE int state_save(const char *folder, const struct layout *layout, struct error *err);

/* ERROR_NOT_FOUND if none is stored. */
MUST_USE int state_remove(const char *folder, struct error *err);
