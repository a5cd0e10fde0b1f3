/* report.h - a replay's results. Each function adds a whole document to `out`. */
#pragma once
#include "base/text.h"
#include "replay/trial.h"

void report_table(const struct scenario *scenario, const struct trial *trials, size_t count,
                  struct text *out);

/* One trial's object, or for several {"runs": [...]}. */
void report_json(const struct scenario *scenario, const struct trial *trials, size_t count,
                 struct text *out);

/* CSV: name,node,gpus. */
void report_placements(const struct scenario *scenario, const struct trial *trial,
                       struct text *out);

/* SVG: allocation against arrived load, whole and close up. */
void report_plot(const char *title, const struct trial *trials, size_t count, struct text *out);
