/* Preloaded in place of the user database. Each answer is the file of that name in $USER_DB:
 *
 *   user-UID    "NAME GID GROUP..."
 *   group-NAME  "GID"
 *
 * While the file `down` exists every call fails. While `stalled` does, calls wait, and say so by
 * making the file `asked`. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char line[256];

static const char *path_of(const char *kind, const char *name)
{
    static char path[1024];
    snprintf(path, sizeof path, "%s/%s%s", getenv("USER_DB"), kind, name);
    return path;
}

static char *read_entry(const char *kind, const char *name)
{
    while (access(path_of("stalled", ""), F_OK) == 0) {
        (void)!symlink("stalled", path_of("asked", ""));
        usleep(10000);
    }
    int errnum = access(path_of("down", ""), F_OK) == 0 ? EIO : 0;
    FILE *file = errnum ? NULL : fopen(path_of(kind, name), "re");
    char *found = file ? fgets(line, sizeof line, file) : NULL;
    if (file)
        fclose(file);
    errno = errnum;
    return found;
}

static char *other_groups;

struct passwd *getpwuid(uid_t uid)
{
    static struct passwd entry;
    char digits[16];
    snprintf(digits, sizeof digits, "%u", uid);
    char *rest = read_entry("user-", digits);
    if (!rest)
        return NULL;
    entry = (struct passwd){.pw_name = strsep(&rest, " "), .pw_uid = uid};
    entry.pw_gid = (gid_t)strtoul(rest, &other_groups, 10);
    return &entry;
}

/* Of the user that getpwuid gave last. */
int getgrouplist(const char *user, gid_t group, gid_t *groups, int *ngroups)
{
    (void)user;
    int count = 0;
    for (; group; group = (gid_t)strtoul(other_groups, &other_groups, 10))
        groups[count++] = group;
    return *ngroups = count;
}

struct group *getgrnam(const char *name)
{
    static char *no_members[] = {NULL};
    static struct group entry = {.gr_mem = no_members};
    if (!read_entry("group-", name))
        return NULL;
    entry.gr_gid = (gid_t)strtoul(line, NULL, 10);
    return &entry;
}
