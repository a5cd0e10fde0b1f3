/* fuzz.h - what the fuzz targets share. A target offers one input to several related parsers. */
#pragma once
#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

/* Each fuzz_*.c defines this. It returns 0, or aborts. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

_Noreturn void fuzz_fail(const char *file, int line, const char *what);

/* A property that must hold whatever the input is. */
#define CHECK(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

/* Whether a parser accepted its input. If not, it must have said why. Empties `err` for the next.
 */
static inline bool accepted(bool succeeded, struct error *err)
{
    CHECK(succeeded || (err->kind != ERROR_NONE && *err->text));
    err->kind = ERROR_NONE;
    *err->text = '\0';
    return succeeded;
}

/* Aborts, showing both, unless they are equal. The second takes both references. */
void check_same(const char *a, const char *b);
void check_same_json(json_t *a, json_t *b);

/* The input up to its first NUL, with no room after it. The caller frees it. */
char *fuzz_string(const uint8_t *bytes, size_t length);

/* A file in memory, for readers that take a path. */
struct fuzz_file {
    int fd;
    char path[32];
};
struct fuzz_file fuzz_file_make(const void *bytes, size_t length);
void fuzz_file_close(struct fuzz_file *file);
#define AUTO_FILE AUTO(fuzz_file_close)
