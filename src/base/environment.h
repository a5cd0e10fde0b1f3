/* environment.h - an environment as one block of NUL-ended NAME=VALUE strings. */
#pragma once
#include "base/strings.h"
#include "base/text.h"

/* Adds this process's environment. */
void environment_capture(struct text *block);
/* Whether the name in "NAME=VALUE" is one that a shell can hold. Some shells drop the others, such
 * as those of bash's exported functions. */
bool environment_has_shell_name(const char *entry);

/* The value of a variable, borrowed from the block, or NULL. */
const char *environment_get(const struct text *block, const char *name);

/* Adds a change for environment_change. A NULL `value` removes the variable. */
void environment_add_change(struct strings *changes, const char *name, const char *value);

/* Makes each change: "NAME=VALUE" sets a variable, and "NAME" removes it. */
void environment_change(struct text *block, const struct strings *changes);

/* Pointers into the block, ended by NULL, as exec wants them. The caller frees the array. */
char **environment_vector(const struct text *block);
