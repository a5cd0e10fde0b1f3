/* scontrol.h - scontrol's larger verbs. Each takes the words after it, and returns an exit status.
 */
#pragma once
#include "batch/client.h"

int slurm_show(struct batch_client *client, char *const *words, bool one_line);
int slurm_update(struct batch_client *client, char *const *words);

/* Whether `word` is `name`, or at least its first `least` letters, in any case. */
bool slurm_word_is(const char *word, const char *name, size_t least);
