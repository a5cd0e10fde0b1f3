/* checks.h - the doctor's checks. Each adds a finding for each problem. It returns the message to
 * show if there were no problems, or NULL if the check does not apply. */
#pragma once
#include "doctor/context.h"

typedef const char *check_fn(struct context *context);

check_fn doctor_driver, doctor_cards, doctor_memory, doctor_persistence;   /* hardware.c */
check_fn doctor_config, doctor_daemon, doctor_permissions, doctor_cgroups; /* setup.c */
check_fn doctor_logins;                                                    /* setup.c */
check_fn doctor_store;                                                     /* store.c */
check_fn doctor_cluster;                                                   /* cluster.c */
check_fn doctor_managers;                                                  /* managers.c */
