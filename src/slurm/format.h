/* format.h - the tables of squeue, sinfo and sacct. A row is a JSON object of strings by key. */
#pragma once
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

/* A table of these ends with a NULL key. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the tables read best in this order
struct slurm_column {
    const char *key;
    char letter;      /* for --format; or 0 */
    const char *name; /* for --Format, and for sacct */
    const char *heading;
    const char *absent; /* for a row that lacks the key */
    int width;          /* sacct's default; negative to the left */
};

/* Zero is empty. */
struct slurm_format {
    char *prefix;
    struct slurm_field {
        const struct slurm_column *column;
        size_t width; /* 0 for whatever the value takes */
        bool to_right, fits_values;
        char *suffix;
    } * fields;
    size_t count;
};

#define SLURM_FIELDS_MOST 1000
#define SLURM_WIDTH_MOST 10000

void slurm_format_clear(struct slurm_format *format);

/* Reads "%.18i %9P", or "%all". The width # fits the values. */
MUST_USE int slurm_format_parse(struct slurm_format *format, const struct slurm_column *columns,
                                const char *text, struct error *err);

/* Reads "JobID:.10,Name". */
MUST_USE int slurm_format_parse_names(struct slurm_format *format,
                                      const struct slurm_column *columns, const char *text,
                                      struct error *err);

/* Reads sacct's "JobID,State%20", in which a name may be cut short. */
MUST_USE int slurm_format_parse_widths(struct slurm_format *format,
                                       const struct slurm_column *columns, const char *text,
                                       struct error *err);

/* A value whose text does not sort well has a number beside it, under its key and this. */
#define SLURM_NUMBER_SUFFIX "#"

/* A copy of `row` with only what the format shows and `order` sorts by. The caller owns it. */
json_t *slurm_format_keep(const struct slurm_format *format, const struct slurm_column *columns,
                          const char *order, const json_t *row);

/* Sets the widths of the fields that fit their values. */
void slurm_format_fit(struct slurm_format *format, const json_t *rows);

/* Each prints one line; that of the headings if `row` is NULL. A value that is too wide is cut. */
void slurm_format_print(const struct slurm_format *format, const json_t *row);

/* As sacct prints: in columns if `delimiter` is NULL, and otherwise whole. */
void slurm_format_print_record(const struct slurm_format *format, const json_t *row,
                               const char *delimiter, bool ends_with_delimiter);

/* Sorts `rows`, an array, stably. `order` is as for --sort, such as "P,t,-p". */
MUST_USE int slurm_rows_sort(json_t *rows, const struct slurm_column *columns, const char *order,
                             struct error *err);

/* The line that a long listing begins with. */
void slurm_print_date(void);

/* Puts text in a row, unless it is NULL. */
void slurm_row_put(json_t *row, const char *key, const char *bytes);
void slurm_row_put_number(json_t *row, const char *key, int64_t number);

/* Adds the row's value, or `absent`, so that it is safe to print. */
void slurm_row_add_value(const json_t *row, const char *key, const char *absent, struct text *text);
