/* mail.h - mail on a job's events, sent as its owner through the site's command. */
#pragma once
#include "batch/dialect.h"

#define BATCH_NO_MAIL "no mail is sent, since gpulot.yaml has no pbs.mail_command"

/* Sends the mail that the job asks for, and logs any failure. `wait_status` is for BATCH_ENDED. */
void batch_mail(const struct batch_job *job, enum batch_event event, int wait_status);

/* Refuses a list, split by commas, that has anything but addresses. */
MUST_USE int batch_mail_check(const char *list, struct error *err);
