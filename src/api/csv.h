/* csv.h - the history as CSV. */
#pragma once
#include "base/json.h"

/* The columns that `gpulot replay --jobs` reads. Only a job that ran and has ended gets a row. */
void csv_print_history_heading(void);
void csv_print_history_row(const json_t *job);
