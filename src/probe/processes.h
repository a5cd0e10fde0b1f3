/* processes.h - who is using a card. */
#pragma once
#include "probe/card.h"

/* Adds to `gpu` the processes of `device`, which is the card or its `slice`. A process in several
 * of the driver's lists appears once. False if the driver would not list them. */
bool processes_read(struct card *card, const struct library *library, struct nvml_device *device,
                    const struct mig_slice *slice, struct gpu *gpu);

/* The program in a command line, without its folder or arguments. */
void program_name_copy(char *name, size_t size, const char *command);
