#include "config/cap_library.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "cap/terms.h"

static int check_open_to_all(const char *path, struct error *err)
{
    AUTO_FREE char *part = xstrdup(path);
    for (mode_t needed = S_IROTH; *part; needed = S_IXOTH) {
        struct stat status;
        if (stat(part, &status) < 0 || !(status.st_mode & needed))
            return error_set(err, ERROR_SYSTEM, "other users cannot load %s: %s is closed to them",
                             CAP_LIBRARY_NAME, part);
        *strrchr(part, '/') = '\0';
    }
    return 0;
}

static char *find(bool for_all, struct error *err)
{
    /* Installed, in the build folder, and in a folder of copied binaries. */
    static const char *const places[] = {"../lib/gpulot/" CAP_LIBRARY_NAME,
                                         "../lib/" CAP_LIBRARY_NAME, CAP_LIBRARY_NAME};
    AUTO_TEXT struct text tried = {0};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *beside = path_beside_program(places[i]);
        AUTO_FREE char *path = path_absolute(beside);
        if (access(path, R_OK) < 0) {
            text_separate(&tried, ", ");
            text_add(&tried, path);
        } else if (strpbrk(path, " :$")) {
            error_set(err, ERROR_SYSTEM, "LD_PRELOAD cannot name %s, which has a space, : or $",
                      path);
            return NULL;
        } else {
            return for_all && check_open_to_all(path, err) < 0 ? NULL : TAKE(path);
        }
    }
    error_set(err, ERROR_SYSTEM, "%s is not installed (tried %s)", CAP_LIBRARY_NAME,
              text_get(&tried));
    return NULL;
}

char *cap_library_find(bool for_all, struct error *err)
{
    char *path = find(for_all, err);
    if (!path)
        error_wrap(err, "shares.enforce is cap");
    return path;
}
