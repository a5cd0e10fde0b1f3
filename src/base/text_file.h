/* text_file.h - reading the text files that users write. */
#pragma once
#include "base/error.h"
#include "base/text.h"

#define NO_BREAK_SPACE "\u00a0"

/* For formats in which a lone carriage return would hide the lines after it. */
#define LONE_CR_PROBLEM \
    "a carriage return with no line feed; save the file with LF or CRLF line ends"

/* Decodes in place. Text is UTF-8, unless a byte order mark declares UTF-16. The mark is dropped
 * and CRLF becomes LF. So does CR, in a file whose only line end it is. All other bytes stay. A NUL
 * is an error that names its line. */
MUST_USE int text_file_decode(struct text *contents, struct error *err);

/* file_read, then text_file_decode. The path "-" is standard input. Errors name the file. */
MUST_USE int text_file_read(const char *path, size_t max_bytes, struct text *contents,
                            struct error *err);

/* Detects what word processors and web pages put in place of quotes, hyphens and spaces. If `text`
 * begins with such a character, names it, as "a curly quote"; else NULL. */
const char *lookalike_at(const char *text);

/* Fails with a message that names `what`, its line and the remedy. */
int lookalike_refuse(const char *what, size_t line, struct error *err);
