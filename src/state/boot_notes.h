/* boot_notes.h - short notes that a daemon keeps beside its socket. They outlast the state folder,
 * and end with the boot. They are extra evidence, so a failure to keep one is ignored. */
#pragma once
#include "api/instance.h"

/* A NULL `value` removes it. */
void boot_note_put(const struct instance *instance, const char *name, const char *value);

/* Visits each note whose name begins with `prefix`, by the rest of its name. */
void boot_notes_each(const struct instance *instance, const char *prefix,
                     void (*visit)(const char *name, const char *value, void *context),
                     void *context);
