/* checks.h - the doctor's checks. Each adds findings of what is wrong, and returns what to say if
 * it added none, or NULL if it does not apply. */
#pragma once
#include "doctor/context.h"

typedef const char *check_fn(struct context *context);

check_fn doctor_driver, doctor_cards, doctor_persistence;                  /* hardware.c */
check_fn doctor_config, doctor_daemon, doctor_permissions, doctor_cgroups; /* setup.c */
check_fn doctor_cluster;                                                   /* cluster.c */
check_fn doctor_managers;                                                  /* managers.c */
