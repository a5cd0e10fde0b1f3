/* document.h - text files as people save them. */
#pragma once
#include "base/error.h"
#include "base/text.h"

#define NO_BREAK_SPACE "\u00a0"

/* Makes `contents` plain text in place: UTF-16 becomes UTF-8, a byte-order mark goes,
 * and CRLF and CR become LF. A NUL is an error that names its line, and so is rich text. */
MUST_USE int document_clean(struct text *contents, struct error *err);

/* file_read, then document_clean. The path "-" is standard input. Errors name the file.
 * One that begins with the fence of a Markdown code block is refused. */
MUST_USE int document_read(const char *path, size_t max_bytes, struct text *contents,
                           struct error *err);

/* Word processors and web pages put these in place of quotes, hyphens and blanks. If `text` begins
 * with one, gives words for it, such as "a curly quote"; else NULL. */
const char *lookalike_at(const char *text);

/* Fails, saying where `what` is and how to mend it. */
int lookalike_refuse(const char *what, size_t line, struct error *err);
