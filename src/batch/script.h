/* script.h - reading a job's script, and the directives at its head. */
#pragma once
#include "base/error.h"
#include "base/text.h"
#include "batch/diagnostics.h"

#define BATCH_SCRIPT_MAX_BYTES (4 << 20)
#define BATCH_DIRECTIVES_MAX_BYTES (256 << 10)

/* Reads and decodes the script at `path`, which is "-" for standard input. */
MUST_USE int batch_script_read(const char *path, struct text *script, struct error *err);

bool batch_script_is_blank(const char *script);

/* What makes a line a directive. */
struct batch_header_rules {
    const char *prefix;   /* an empty one reads nothing */
    const char *as_in;    /* the scheduler whose rules these are */
    bool may_be_indented; /* and a line that begins with ':' is no command */
    const char *foreign_prefix, *foreign_warning; /* another scheduler's, of which it warns once */
};

typedef void batch_directive_reader(const char *text, int line, struct batch_diagnostics *diags,
                                    void *context);

/* Gives `read` what follows the prefix of each directive up to the first command, and warns of any
 * line that looks like one and is not. A backslash at the end of a directive joins the next line.
 */
void batch_directives_read(const char *script, const struct batch_header_rules *rules,
                           batch_directive_reader *read, void *context,
                           struct batch_diagnostics *diags);

/* Splits `text` as a shell would, but expands nothing. Unless `comment` is NULL, a word that begins
 * with '#' ends the text, and *comment is set to it. False if a quote is left open. */
MUST_USE bool batch_words_split(const char *text, struct strings *words, const char **comment);

/* Warns if `text` has a curly quote before `comment`, which may be NULL. */
void batch_warn_of_curly_quotes(const char *text, const char *comment, int line,
                                struct batch_diagnostics *diags);

/* The length of the dash that `word` begins with: ASCII, or a word processor's replacement. */
size_t batch_dash_length(const char *word);
