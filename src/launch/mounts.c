#include "launch/mounts.h"

#include <mntent.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/text.h"

#define MOUNT_TABLE "/proc/self/mounts"

/* Adds the table's mount points at or above `path`, other than the root. */
static void list_above(const char *table_path, const char *path, struct strings *points)
{
    FILE *table = setmntent(table_path, "re");
    for (const struct mntent *mount; table && (mount = getmntent(table));) {
        size_t length = strlen(mount->mnt_dir);
        while (length && mount->mnt_dir[length - 1] == '/')
            length--;
        if (length && strncmp(path, mount->mnt_dir, length) == 0 &&
            (!path[length] || path[length] == '/') && !hasmntopt(mount, "noauto"))
            strings_addf(points, "%.*s", (int)length, path);
    }
    if (table)
        endmntent(table);
    strings_sort(points);
}

char *mount_holding(const char *path)
{
    AUTO_STRINGS struct strings points = {0};
    list_above(MOUNT_TABLE, path, &points);
    return points.count ? xstrdup(points.items[points.count - 1]) : NULL;
}

bool mount_is_present(const char *mount_point)
{
    AUTO_FREE char *holder = mount_holding(mount_point);
    return holder && string_equal(holder, mount_point);
}

char *mount_missing_above(const char *path)
{
    AUTO_STRINGS struct strings points = {0};
    list_above("/etc/fstab", path, &points);
    for (size_t i = 0; i < points.count; i++) {
        if (!mount_is_present(points.items[i]))
            return xstrdup(points.items[i]);
    }
    return NULL;
}
