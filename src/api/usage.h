/* usage.h - what jobs have held and used, added up. docs/monitoring.md lists the keys. */
#pragma once
#include "api/session.h"
#include "base/arguments.h"

extern const struct flag_rule usage_options[];

/* The columns that name a row. The first key identifies the row, and NULL follows the last. */
struct usage_grouping {
    const char *word, *heading;
    const char *keys[5];
};

struct usage_query {
    const struct usage_grouping *grouping;
    json_t *request;
};

/* Fills the zeroed `query` from usage_options. Clear it even after a failure. */
MUST_USE int usage_query_read(struct usage_query *query, const struct arguments *arguments,
                              struct error *err);
void usage_query_clear(struct usage_query *query);

/* What `gpulot usage --json` gives. */
json_t *usage_fetch(struct session *session, const struct usage_query *query, struct error *err);

/* Adds that report as CSV, with a heading. */
void usage_add_csv(const struct usage_query *query, const json_t *report, struct text *csv);
