#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"

void fuzz_fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, what);
    abort();
}

void check_same(const char *a, const char *b)
{
    if (string_equal(a, b))
        return;
    fprintf(stderr, "these should be equal:\n  %s\n  %s\n", a, b);
    abort();
}

void check_same_json(json_t *a, json_t *b)
{
    CHECK(a && b);
    AUTO_FREE char *a_text = json_compact(a), *b_text = json_compact(b);
    check_same(a_text, b_text);
    json_decref(a);
    json_decref(b);
}

char *fuzz_string(const uint8_t *bytes, size_t length)
{
    return xstrndup((const char *)bytes, length);
}

struct fuzz_file fuzz_file_make(const void *bytes, size_t length)
{
    struct fuzz_file file = {.fd = memfd_create("input", MFD_CLOEXEC)};
    CHECK(file.fd >= 0 && fd_write_all(file.fd, bytes, length, NULL) == 0);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

void fuzz_file_close(struct fuzz_file *file)
{
    fd_close(&file->fd);
}
