#include "api/instance.h"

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

static void find_allocation(struct instance *instance)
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
        STRING_COPY(instance->allocation, told);
    for (size_t i = 0; i < ARRAY_LEN(marks) && !told && !*instance->allocation; i++) {
        if (variable(marks[i].variable))
            snprintf(instance->allocation, sizeof instance->allocation, "%s-%s", marks[i].manager,
                     variable(marks[i].variable));
    }
    for (char *c = instance->allocation; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) || *c == '-' || *c == '.' ? *c : '_');
}

static char *system_state_folder(const struct instance *instance)
{
    const char *chosen = variable("GPULOT_SYSTEM_DIR");
    AUTO_FREE char *root = chosen ? path_absolute(chosen) : xstrdup("/var/lib/gpulot");
    return xasprintf("%s/%s", root, instance->host.inventory_id);
}

static bool system_is_configured(const struct instance *instance)
{
    AUTO_FREE char *state = system_state_folder(instance);
    return access(state, F_OK) == 0 || variable("GPULOT_SYSTEM_DIR") ||
           (!instance->host.machine_file && access(SYSTEM_UNIT_LINK, F_OK) == 0);
}

const char *instance_host_root(void)
{
    return variable("GPULOT_SYSTEM_DIR") ? variable("GPULOT_SYSTEM_DIR") : "";
}

static void find_system(struct instance *instance)
{
    const char *chosen = variable("GPULOT_SYSTEM_DIR");
    instance->state_folder = system_state_folder(instance);
    instance->socket_folder = chosen ? path_absolute(chosen) : xstrdup("/run/gpulot");
    instance->config_file =
        chosen ? xasprintf("%s/gpulot.yaml", instance->socket_folder) : xstrdup(CONFIG_SYSTEM_FILE);
    instance->socket_path =
        xasprintf("%s/%s.sock", instance->socket_folder, instance->host.inventory_id);
}

static char *xdg_folder(const char *name, const char *below_home)
{
    const char *base = variable(name);
    if (base && *base == '/')
        return xasprintf("%s/gpulot", base);
    AUTO_FREE char *home = variable("HOME") ? xstrdup(variable("HOME")) : account_home(geteuid());
    return home ? xasprintf("%s/%s/gpulot", home, below_home) : NULL;
}

static int find_private(struct instance *instance, struct error *err)
{
    const char *chosen = variable("GPULOT_HOME"), *runtime = variable("GPULOT_RUNTIME_DIR");
    AUTO_FREE char *state = chosen ? xstrdup(chosen) : xdg_folder("XDG_STATE_HOME", ".local/state");
    AUTO_FREE char *config = chosen ? NULL : xdg_folder("XDG_CONFIG_HOME", ".config");
    if (!state)
        return error_set(err, ERROR_INVALID, "there is no home folder; set HOME or GPULOT_HOME");
    AUTO_FREE char *home = path_absolute(state);
    AUTO_FREE char *runtime_root = runtime ? path_absolute(runtime) : xstrdup(host_shared_folder());
    find_allocation(instance);
    instance->config_file = xasprintf("%s/gpulot.yaml", config ? config : home);
    instance->state_folder =
        xasprintf("%s/%s/%s%s%s", home, instance->host.name, instance->host.inventory_id,
                  *instance->allocation ? "-" : "", instance->allocation);
    instance->socket_folder = xasprintf("%s/gpulot-%u", runtime_root, geteuid());
    return 0;
}

/* A container that shares the host's folders must not reach the host's private daemon, nor the host
 * one in the container: they see other cards and other pids. */
static char *private_socket_path(const struct instance *instance)
{
    struct stat space;
    if (stat("/proc/self/ns/pid", &space) < 0 || space.st_ino == INITIAL_PID_NAMESPACE)
        return xasprintf("%s/%s.sock", instance->socket_folder, instance->key);
    return xasprintf("%s/%s-%jx.sock", instance->socket_folder, instance->key,
                     (uintmax_t)space.st_ino);
}

int instance_find(struct instance *instance, enum instance_choice choice, struct error *err)
{
    *instance = (struct instance){0};
    if (host_identify(&instance->host, err) < 0)
        return -1;
    instance->system =
        choice == INSTANCE_SYSTEM || (choice == INSTANCE_AS_CONFIGURED &&
                                      !variable("GPULOT_HOME") && system_is_configured(instance));
    if (instance->system)
        find_system(instance);
    else if (find_private(instance, err) < 0)
        return -1;
    snprintf(instance->key, sizeof instance->key, "%016" PRIx64,
             bytes_hash(instance->state_folder, strlen(instance->state_folder)));
    if (!instance->system)
        instance->socket_path = private_socket_path(instance);
    if (strlen(instance->socket_path) >= sizeof((struct sockaddr_un){0}).sun_path)
        return error_set(err, ERROR_INVALID, "%s is too long a path for a socket; shorten %s",
                         instance->socket_path,
                         instance->system ? "GPULOT_SYSTEM_DIR" : "GPULOT_RUNTIME_DIR");
    return 0;
}

void instance_clear(struct instance *instance)
{
    host_identity_clear(&instance->host);
    free(instance->state_folder);
    free(instance->config_file);
    free(instance->socket_folder);
    free(instance->socket_path);
    *instance = (struct instance){0};
}

char *instance_credential_path(const struct instance *instance)
{
    return xasprintf("%s/cluster.json", instance->state_folder);
}

int instance_make_socket_folder(const struct instance *instance, struct error *err)
{
    mode_t umask_before = umask(022);
    int made = folder_make(instance->socket_folder, instance->system ? 0755 : 0700, err);
    umask(umask_before);
    struct stat status;
    if (made < 0)
        return -1;
    if (lstat(instance->socket_folder, &status) < 0)
        return error_errno(err, errno, "%s", instance->socket_folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 022))
        return error_set(
            err, ERROR_DENIED, "%s must be a folder of yours that nobody else can write to%s",
            instance->socket_folder,
            instance->system ? "" : "; remove it, or set GPULOT_RUNTIME_DIR to another place");
    return 0;
}

void instance_variables(const struct instance *instance, struct strings *variables)
{
    static const char *const paths[] = {"GPULOT_HOME", "GPULOT_SIMULATE", "GPULOT_CLAIMS",
                                        "GPULOT_RUNTIME_DIR", "GPULOT_SYSTEM_DIR"};
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        const char *value = variable(paths[i]);
        AUTO_FREE char *path = value && *value != '/' ? path_absolute(value) : xstrdup(value);
        if (path)
            strings_addf(variables, "%s=%s", paths[i], path);
    }
    strings_addf(variables, "GPULOT_ALLOCATION=%s", instance->allocation);
}

void instance_environment(const struct instance *instance, struct text *block)
{
    AUTO_STRINGS struct strings changes = {0};
    instance_variables(instance, &changes);
    environment_capture(block);
    environment_change(block, &changes);
}

char *instance_system_config(const struct instance *instance)
{
    if (instance->system || !system_is_configured(instance))
        return NULL;
    AUTO_INSTANCE struct instance system = {0};
    return instance_find(&system, INSTANCE_SYSTEM, NULL) == 0 ? TAKE(system.config_file) : NULL;
}

char *instance_hidden_home(const struct instance *instance)
{
    AUTO_INSTANCE struct instance private = {0};
    if (!instance->system || instance_find(&private, INSTANCE_PRIVATE, NULL) < 0 ||
        access(private.state_folder, F_OK) < 0)
        return NULL;
    return xdg_folder("XDG_STATE_HOME", ".local/state");
}
