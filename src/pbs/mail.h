/* mail.h - mail on a job's events, sent as its owner through the site's command. */
#pragma once
#include "pbs/job.h"

enum pbs_event { PBS_BEGUN, PBS_ABORTED, PBS_ENDED };

/* Sends the mail that -m asks for, and logs any failure. `exit_status` is for PBS_ENDED. */
void pbs_mail(const struct pbs_job *job, enum pbs_event event, int exit_status);
