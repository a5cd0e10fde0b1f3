/* document.h - text files as people save them. */
#pragma once
#include "base/error.h"
#include "base/text.h"

/* Makes `contents` plain text in place: UTF-16 becomes UTF-8, a byte-order mark goes,
 * and CRLF and CR become LF. A NUL is an error that names its line. */
MUST_USE int document_clean(struct text *contents, struct error *err);

/* file_read, then document_clean. The path "-" is standard input. Errors name the file. */
MUST_USE int document_read(const char *path, size_t max_bytes, struct text *contents,
                           struct error *err);
