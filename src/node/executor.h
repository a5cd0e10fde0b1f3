/* executor.h - runs the jobs of the host's own manager on this node. */
#pragma once
#include "manager/executor.h"

extern const struct executor_ops local_executor_ops;
