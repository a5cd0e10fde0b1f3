/* mail.h - mail on a job's events, sent as its owner through the site's command. */
#pragma once
#include "pbs/job.h"

enum pbs_event { PBS_BEGUN, PBS_ABORTED, PBS_ENDED };

/* Sends whatever -m asks for, and says so if that fails. `exit_status` is for PBS_ENDED. */
void pbs_mail(const struct pbs_job *job, enum pbs_event event, int exit_status);
