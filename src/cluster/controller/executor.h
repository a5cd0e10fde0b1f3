/* executor.h - runs the manager's jobs on the cluster's hosts. */
#pragma once
#include "manager/executor.h"

extern const struct executor_ops cluster_executor_ops;
