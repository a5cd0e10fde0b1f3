/* sandbox.h - a folder that lasts for one test, and is its working directory. */
#pragma once
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "unit.h"

/* Also makes it GPULOT_RUNTIME_DIR, so that nothing is left in the host's shared folder. */
static inline int sandbox_enter(void **state)
{
    (void)state;
    char folder[] = "/tmp/gpulot-unit-XXXXXX";
    return mkdtemp(folder) && chdir(folder) == 0 ? setenv("GPULOT_RUNTIME_DIR", folder, 1) : -1;
}

static inline int sandbox_remove(const char *path, const struct stat *status, int type,
                                 struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static inline int sandbox_leave(void **state)
{
    (void)state;
    const char *folder = getenv("GPULOT_RUNTIME_DIR");
    return folder && chdir("/") == 0 ? nftw(folder, sandbox_remove, 16, FTW_DEPTH | FTW_PHYS) : -1;
}

#define sandboxed_test(function) \
    cmocka_unit_test_setup_teardown(function, sandbox_enter, sandbox_leave)

/* With ' for ", so that JSON can be written without escapes. The caller frees the result. */
static inline char *requoted(const char *text)
{
    char *copy = xstrdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

/* Writes the requoted text in place, making the file's folders first. */
static inline void sandbox_write(const char *path, const char *text)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *folder = slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
    AUTO_FREE char *contents = requoted(text);
    assert_int_equal(folder_make(folder, 0755, NULL), 0);
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(contents, file) >= 0 && fclose(file) == 0);
}

/* As an editor saves: a new file takes the old one's name. */
static inline void sandbox_replace(const char *path, const char *text)
{
    sandbox_write("draft", text);
    assert_int_equal(rename("draft", path), 0);
}
