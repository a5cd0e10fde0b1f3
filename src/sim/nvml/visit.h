/* visit.h - how every exported call reaches the simulated machine.
 *
 * A visit takes the library's one lock, catches up with the machine file, and meets whatever fault
 * the file describes: it gives that fault's status, or waits for as long as a hang lasts. The lock
 * is held until the visit ends, whatever its status. */
#pragma once
#include "nvml/calls.h"
#include "nvml/simulator.h"
#include "sim/machine.h"

struct visit {
    int status; /* the pointers below are set only with NVML_SUCCESS */
    const struct machine *machine;
    const struct sim_card *card;
    const struct sim_slice *slice; /* NULL unless the handle is a slice's */
};

/* `arguments_valid` is the caller's check of its own arguments. */
struct visit visit_machine(bool arguments_valid);
struct visit visit_device(const struct nvml_device *device, bool arguments_valid);

/* As visit_device, for a call that has no meaning on a MIG slice. */
struct visit visit_card(const struct nvml_device *device, bool arguments_valid);

void visit_end(struct visit *visit);
#define AUTO_VISIT AUTO(visit_end)

/* The rest are for use during a visit. */

/* Turns to another device, and gives the new status. */
int visit_move(struct visit *visit, const struct nvml_device *device);

/* The handle of a card, or of one of its slices. It follows its device through edits. */
struct nvml_device *visit_handle(const struct visit *visit, const struct sim_card *card,
                                 const struct sim_slice *slice);

/* Lets other threads in for a moment, then looks at the file again. Only `machine` stays set. */
int visit_pause(struct visit *visit);

/* Sets the visited card's compute mode, and gives a status. */
int visit_set_mode(const struct visit *visit, unsigned mode);

/* Each hands a value to the caller, and gives the status: not supported, for "" or UNKNOWN. */
int answer_string(const char *value, char *buffer, unsigned size);
int answer_number(int64_t value, unsigned *number);
