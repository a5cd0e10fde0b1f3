/* routes.h - which requests a member answers itself, and which it passes on. */
#pragma once
#include "daemon/operations.h"

/* For its own clients, in place of the host's operations of the same names. */
extern const struct operation routed_operations[];

/* All that another host may ask. */
extern const struct operation far_operations[];
