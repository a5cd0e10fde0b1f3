#include "base/host.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '_' || c == '.';
}

static int read_name(struct host_identity *host, struct error *err)
{
    const char *chosen = getenv("GPULOT_NODE");
    if (chosen && *chosen) {
        bool valid = strlen(chosen) < sizeof host->name && isalnum((unsigned char)*chosen);
        for (const char *c = chosen; *c; c++)
            valid = valid && is_name_character(*c);
        if (!valid)
            return error_set(err, ERROR_INVALID,
                             "GPULOT_NODE '%.80s' must be 1 to 64 letters, digits, '-', '_' or '.'",
                             chosen);
        STRING_COPY(host->name, chosen);
        return 0;
    }
    gethostname(host->name, sizeof host->name - 1);
    *strchrnul(host->name, '.') = '\0';
    for (char *c = host->name; *c; c++)
        *c = (char)(is_name_character(*c) ? *c : '_');
    if (!*host->name)
        STRING_COPY(host->name, "localhost");
    return 0;
}

int host_identify(struct host_identity *host, struct error *err)
{
    *host = (struct host_identity){.inventory_id = "real"};
    if (read_name(host, err) < 0)
        return -1;
    const char *file = getenv("GPULOT_SIMULATE");
    if (file && *file) {
        host->machine_file = path_absolute(file);
        snprintf(host->inventory_id, sizeof host->inventory_id, "sim-%016" PRIx64,
                 bytes_hash(host->machine_file, strlen(host->machine_file)));
    }
    return 0;
}

void host_identity_clear(struct host_identity *host)
{
    free(TAKE(host->machine_file));
}

const char *host_shared_folder(void)
{
    /* Unlike /tmp, /run/lock is never aged out or private to a service. Test its mode, not
     * access(), so that root and other users agree. */
    struct stat status;
    return stat("/run/lock", &status) == 0 && (status.st_mode & S_IWOTH) ? "/run/lock" : "/tmp";
}

char *boot_id(void)
{
    char *id = file_read_value("/proc/sys/kernel/random/boot_id");
    return id ? id : xstrdup("");
}
