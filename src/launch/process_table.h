/* process_table.h - finds a process's descendants.
 *
 * That takes a reading of all of /proc. When many jobs are ended at once, their supervisors share
 * each reading, so that the cost does not grow with the square of their number. */
#pragma once
#include "base/process.h"

/* Has the processes that are forked from now on share their readings. */
void process_table_share(void);

/* As of a reading that began after this call did. The caller frees the list. Returns false if /proc
 * cannot be read. */
bool process_table_descendants(pid_t root, struct process_status **list, size_t *count);
