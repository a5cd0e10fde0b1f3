/* notation.h - how NVIDIA's tools write bus ids, UUIDs and the names of MIG profiles. */
#pragma once
#include <stdbool.h>

#include "base/units.h"
#include "nvml/abi.h"

/* Reads [DOMAIN:]BUS:DEVICE.FUNCTION in hexadecimal of either case, and fills in the numbers and
 * both spellings. `text` must not point into `pci`. */
bool bus_id_parse(const char *text, struct nvml_pci *pci);

/* The same for what the driver has reported. Its older calls give only the short spelling. */
bool bus_id_of(const struct nvml_pci *reported, struct nvml_pci *pci);

/* 8-4-4-4-12 hexadecimal digits. */
struct label uuid_label(const uint8_t bytes[16]);
bool uuid_parse(const char *text, uint8_t bytes[16]);

struct mig_profile {
    unsigned compute_slices, gpu_slices, memory_gb;
};

/* Reads 1g.10gb or 1c.3g.40gb, with any suffix such as +me. */
bool mig_profile_parse(const char *text, struct mig_profile *profile);

/* The eighths of a card's memory that a slice has, rounded up. */
unsigned mig_memory_eighths(int64_t slice_mib, int64_t card_mib);

/* The driver's name for a slice, less any suffix. If `card_mib` is UNKNOWN, rounds the size up. */
struct label mig_profile_label(const struct nvml_attributes *slice, int64_t card_mib);
