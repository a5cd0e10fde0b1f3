/* csv.h - reports as CSV. */
#pragma once
#include "base/json.h"
#include "base/text.h"

/* Adds one cell of users' text, which a spreadsheet will not take for a formula. */
void csv_add_text(struct text *line, const char *bytes);

/* The columns that `gpulot replay --jobs` reads. Only a job that ran and has ended gets a row. */
void csv_print_history_heading(void);
void csv_print_history_row(const json_t *job);
