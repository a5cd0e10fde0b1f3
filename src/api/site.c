#include "api/site.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"

#define SYSTEM_UNIT_LINK "/etc/systemd/system/multi-user.target.wants/gpulotd.service"
#define INITIAL_PID_NAMESPACE 0xeffffffcU

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void find_allocation(struct site *site)
{
    static const struct {
        const char *manager, *variable;
    } marks[] = {{"slurm", "SLURM_JOB_ID"},
                 {"pbs", "PBS_JOBID"},
                 {"lsf", "LSB_JOBID"},
                 {"flux", "FLUX_JOB_ID"},
                 {"nomad", "NOMAD_ALLOC_ID"}};
    /* Our own jobs are told, so that nothing in their environment is mistaken for such a mark. */
    const char *told = getenv("GPULOT_ALLOCATION");
    if (told)
        STRING_COPY(site->allocation, told);
    for (size_t i = 0; i < ARRAY_LEN(marks) && !told && !*site->allocation; i++) {
        if (variable(marks[i].variable))
            snprintf(site->allocation, sizeof site->allocation, "%s-%s", marks[i].manager,
                     variable(marks[i].variable));
    }
    for (char *c = site->allocation; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) || *c == '-' || *c == '.' ? *c : '_');
}

static char *system_state_folder(const struct site *site)
{
    const char *chosen = variable("GPULOT_SYSTEM_DIR");
    AUTO_FREE char *root = chosen ? path_absolute(chosen) : xstrdup("/var/lib/gpulot");
    return xasprintf("%s/%s", root, site->host.world);
}

static bool system_is_configured(const struct site *site)
{
    AUTO_FREE char *state = system_state_folder(site);
    return access(state, F_OK) == 0 || variable("GPULOT_SYSTEM_DIR") ||
           (!site->host.machine_file && access(SYSTEM_UNIT_LINK, F_OK) == 0);
}

static void find_system(struct site *site)
{
    const char *chosen = variable("GPULOT_SYSTEM_DIR");
    site->state_folder = system_state_folder(site);
    site->socket_folder = chosen ? path_absolute(chosen) : xstrdup("/run/gpulot");
    site->config_file =
        chosen ? xasprintf("%s/gpulot.yaml", site->socket_folder) : xstrdup(CONFIG_SYSTEM_FILE);
    site->socket_path = xasprintf("%s/%s.sock", site->socket_folder, site->host.world);
}

static char *xdg_folder(const char *name, const char *below_home)
{
    const char *base = variable(name);
    if (base && *base == '/')
        return xasprintf("%s/gpulot", base);
    AUTO_FREE char *home = variable("HOME") ? xstrdup(variable("HOME")) : account_home(geteuid());
    return home ? xasprintf("%s/%s/gpulot", home, below_home) : NULL;
}

static int find_private(struct site *site, struct error *err)
{
    const char *chosen = variable("GPULOT_HOME"), *runtime = variable("GPULOT_RUNTIME_DIR");
    AUTO_FREE char *state = chosen ? xstrdup(chosen) : xdg_folder("XDG_STATE_HOME", ".local/state");
    AUTO_FREE char *config = chosen ? NULL : xdg_folder("XDG_CONFIG_HOME", ".config");
    if (!state)
        return error_set(err, ERROR_INVALID, "there is no home folder; set HOME or GPULOT_HOME");
    AUTO_FREE char *home = path_absolute(state);
    AUTO_FREE char *runtime_root = runtime ? path_absolute(runtime) : xstrdup(host_shared_folder());
    find_allocation(site);
    site->config_file = xasprintf("%s/gpulot.yaml", config ? config : home);
    site->state_folder = xasprintf("%s/%s/%s%s%s", home, site->host.name, site->host.world,
                                   *site->allocation ? "-" : "", site->allocation);
    site->socket_folder = xasprintf("%s/gpulot-%u", runtime_root, geteuid());
    return 0;
}

/* A container that shares the host's folders must not reach the host's private daemon, nor the host
 * one in the container: they see other cards and other pids. */
static char *private_socket_path(const struct site *site)
{
    struct stat space;
    if (stat("/proc/self/ns/pid", &space) < 0 || space.st_ino == INITIAL_PID_NAMESPACE)
        return xasprintf("%s/%s.sock", site->socket_folder, site->key);
    return xasprintf("%s/%s-%jx.sock", site->socket_folder, site->key, (uintmax_t)space.st_ino);
}

int site_find(struct site *site, enum site_choice choice, struct error *err)
{
    *site = (struct site){0};
    if (host_identify(&site->host, err) < 0)
        return -1;
    site->system =
        choice == SITE_SYSTEM ||
        (choice == SITE_AS_CONFIGURED && !variable("GPULOT_HOME") && system_is_configured(site));
    if (site->system)
        find_system(site);
    else if (find_private(site, err) < 0)
        return -1;
    snprintf(site->key, sizeof site->key, "%016" PRIx64,
             bytes_hash(site->state_folder, strlen(site->state_folder)));
    if (!site->system)
        site->socket_path = private_socket_path(site);
    if (strlen(site->socket_path) >= sizeof((struct sockaddr_un){0}).sun_path)
        return error_set(err, ERROR_INVALID, "%s is too long a path for a socket; shorten %s",
                         site->socket_path,
                         site->system ? "GPULOT_SYSTEM_DIR" : "GPULOT_RUNTIME_DIR");
    return 0;
}

void site_clear(struct site *site)
{
    host_identity_clear(&site->host);
    free(site->state_folder);
    free(site->config_file);
    free(site->socket_folder);
    free(site->socket_path);
    *site = (struct site){0};
}

char *site_credential_path(const struct site *site)
{
    return xasprintf("%s/cluster.json", site->state_folder);
}

int site_make_socket_folder(const struct site *site, struct error *err)
{
    mode_t umask_before = umask(022);
    int made = folder_make(site->socket_folder, site->system ? 0755 : 0700, err);
    umask(umask_before);
    struct stat status;
    if (made < 0)
        return -1;
    if (lstat(site->socket_folder, &status) < 0)
        return error_errno(err, errno, "%s", site->socket_folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 022))
        return error_set(
            err, ERROR_DENIED, "%s must be a folder of yours that nobody else can write to%s",
            site->socket_folder,
            site->system ? "" : "; remove it, or set GPULOT_RUNTIME_DIR to another place");
    return 0;
}

void site_variables(const struct site *site, struct strings *variables)
{
    static const char *const paths[] = {"GPULOT_HOME", "GPULOT_SIMULATE", "GPULOT_CLAIMS",
                                        "GPULOT_RUNTIME_DIR", "GPULOT_SYSTEM_DIR"};
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        const char *value = variable(paths[i]);
        AUTO_FREE char *path = value && *value != '/' ? path_absolute(value) : xstrdup(value);
        if (path)
            strings_addf(variables, "%s=%s", paths[i], path);
    }
    strings_addf(variables, "GPULOT_ALLOCATION=%s", site->allocation);
}

void site_environment(const struct site *site, struct text *block)
{
    AUTO_STRINGS struct strings changes = {0};
    site_variables(site, &changes);
    environment_capture(block);
    environment_change(block, &changes);
}
