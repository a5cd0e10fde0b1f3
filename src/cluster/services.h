/* services.h - what the hosts may ask of the head, for their clients. */
#pragma once
#include "daemon/operations.h"

extern const struct operation head_operations[];
