/* selection.h - finds the jobs that qstat and qselect list. A result is their attributes by id,
 * which the caller owns. */
#pragma once
#include "pbs/job_attributes.h"

/* The jobs at QUEUE, @SERVER or both; "" is every queue. Those that have ended are there with
 * `history`, or in Torque's dialect for keep_completed. */
json_t *pbs_records_at(const struct pbs_job_format *format, const char *destination, bool history,
                       struct error *err);

/* The jobs under an id or a range of members, in any state. Having none is ERROR_NOT_FOUND. */
json_t *pbs_records_of(const struct pbs_job_format *format, const char *operand, struct error *err);

/* Whether a job's state is one of the letters. */
bool pbs_record_is_in(const json_t *job, const char *states);

#define PBS_ENDED_STATES "CFX"

/* Whether one of USER[@HOST],... owns the job. Hosts are not compared. */
bool pbs_record_is_owned(const json_t *job, const char *users);

/* Whether -J keeps the record: it is a whole array's or, with `members`, a member's. */
bool pbs_record_is_of_array(const char *id, bool members);
