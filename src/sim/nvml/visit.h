/* visit.h - the entry and exit of every exported call. A visit takes the library's lock, rereads
 * the machine file if it has changed, and applies the file's faults: it returns the fault's status,
 * or blocks while a hang lasts. The lock is held until the visit ends, whatever its status. */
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

/* `call` is the exported function's name, by which the file can log it, slow it or withdraw it.
 * `arguments_valid` is the caller's check of its own arguments. */
struct visit visit_machine(const char *call, bool arguments_valid);
struct visit visit_device(const char *call, const struct nvml_device *device, bool arguments_valid);

/* As visit_device, for a call that has no meaning on a MIG slice. */
struct visit visit_card(const char *call, const struct nvml_device *device, bool arguments_valid);

void visit_end(struct visit *visit);
#define AUTO_VISIT AUTO(visit_end)

/* The rest are for use during a visit. */

/* Switches the visit to another device, and returns the new status. */
int visit_move(struct visit *visit, const struct nvml_device *device);

/* The handle of a card, or of one of its slices. It stays valid when the file is edited. */
struct nvml_device *visit_handle(const struct visit *visit, const struct sim_card *card,
                                 const struct sim_slice *slice);

/* Releases the lock briefly, then rereads the file. Only `machine` stays set. */
int visit_pause(struct visit *visit);

/* Sets the visited card's compute mode, and gives a status. */
int visit_set_mode(const struct visit *visit, unsigned mode);

/* Each hands a value to the caller, and gives the status: not supported, for "" or UNKNOWN. */
int answer_string(const char *value, char *buffer, unsigned size);
int answer_number(int64_t value, unsigned *number);

/* `size` is that of the caller's structure. The older ones end before the long bus id. */
int answer_pci(const struct nvml_pci *value, struct nvml_pci *pci, size_t size);
#define OLD_PCI_BYTES offsetof(struct nvml_pci, bus_id)
