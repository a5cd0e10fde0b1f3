/* processes.h - who is using a card. */
#pragma once
#include "probe/card.h"

/* Adds to `gpu` the processes on the card and its slices, each once. Returns whether MPS's server
 * or any of its clients is among them. */
bool processes_read(struct card *card, const struct library *library, const struct card_scan *scan,
                    struct gpu *gpu);

/* The program in a command line, without its folder or arguments. */
void program_name_copy(char *name, size_t size, const char *command);
