/* meters.h - a card's load and limits, read through NVML. This runs in the probe's child. */
#pragma once
#include "inventory/meters.h"
#include "probe/library.h"

/* A query that fails leaves its meter UNKNOWN. The card's health is card_read's to decide. */
struct meters meters_read(struct nvml_device *device, const struct library *library);
