#include "config/pbs.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#define NAME_MAX_BYTES 64
#define SHARED_JOBS_MOST 1000

bool pbs_name_is_plain(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-", name[length])))
        length++;
    return length && length <= NAME_MAX_BYTES && !name[length];
}

static int check_name(const char *name, struct error *err)
{
    if (pbs_name_is_plain(name) && isalpha((unsigned char)*name))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "'%.80s' is not a letter and then letters, digits, '.', '_' or '-', %d in all",
                     name, NAME_MAX_BYTES);
}

static int read_name(const json_t *node, void *target, struct error *err)
{
    return setting_string(node, target, err) < 0 ? -1 : check_name(*(char **)target, err);
}

static int read_mode(const json_t *node, void *target, struct error *err)
{
    static const char *const modes[] = {"shared", "default", "exclusive_process",
                                        "exclusive_thread", "exclusive"};
    if (setting_string(node, target, err) < 0)
        return -1;
    if (string_index(modes, ARRAY_LEN(modes), *(char **)target) >= 0)
        return 0;
    return error_set(err, ERROR_INVALID, "'%.80s' is not shared or exclusive_process",
                     *(char **)target);
}

static int read_dialect(const json_t *node, void *target, struct error *err)
{
    static const char *const names[] = {[PBS_TORQUE] = "torque", [PBS_PRO] = "pro"};
    const char *text = setting_scalar(node, err);
    int found = text ? string_index(names, ARRAY_LEN(names), text) : -1;
    if (found < 0)
        return text ? error_set(err, ERROR_INVALID, "'%.80s' is not torque or pro", text) : -1;
    *(enum pbs_dialect *)target = (enum pbs_dialect)found;
    return 0;
}

static int read_shared_jobs(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    return text ? integer_parse(text, 1, SHARED_JOBS_MOST, target, err) : -1;
}

static int read_mib(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    struct size size;
    if (!text || size_parse(text, &size, err) < 0)
        return -1;
    *(int64_t *)target = size.mib;
    return 0;
}

static int read_defaults(const json_t *node, void *target, struct error *err)
{
    json_t *resources = yaml_value(node), *member;
    if (!json_is_object(resources))
        return error_set(err, ERROR_INVALID, "expected resources, such as {walltime: '1:00:00'}");
    const char *name;
    json_object_foreach (resources, name, member) {
        const char *value = setting_scalar(member, err);
        if (!value || check_name(name, err) < 0)
            return error_wrap(err, "line %d: %s", yaml_line(member), name);
        strings_addf(target, "%s=%s", name, value);
    }
    return 0;
}

static const struct setting limit_settings[] = {
    {"cpus", offsetof(struct pbs_queue, max_cpus), .read = setting_count},
    {"gpus", offsetof(struct pbs_queue, max_gpus), .read = setting_count},
    {"mem", offsetof(struct pbs_queue, max_ram_mib), .read = read_mib},
    {"walltime", offsetof(struct pbs_queue, max_walltime_s), .read = setting_duration},
    {0},
};

static const struct setting queue_settings[] = {
    {"defaults", offsetof(struct pbs_queue, defaults), .read = read_defaults},
    {"limits", 0, .section = limit_settings},
    {0},
};

static int read_queues(const json_t *node, void *target, struct error *err)
{
    struct pbs_config *config = target;
    json_t *queues = yaml_value(node), *member;
    if (!json_is_object(queues))
        return error_set(err, ERROR_INVALID, "expected 'NAME: {limits: {gpus: 4}}' lines");
    const char *name;
    json_object_foreach (queues, name, member) {
        struct pbs_queue *queue = ARRAY_PUSH(config->queues, config->queue_count);
        *queue = (struct pbs_queue){xstrdup(name), {0}, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
        if (check_name(name, err) < 0)
            return error_wrap(err, "line %d", yaml_line(member));
        if (settings_read(member, queue_settings, queue, err) < 0)
            return -1;
    }
    return 0;
}

static int read_properties(const json_t *node, void *target, struct error *err)
{
    struct pbs_config *config = target;
    json_t *hosts = yaml_value(node), *member;
    if (!json_is_object(hosts))
        return error_set(err, ERROR_INVALID, "expected 'HOST: [PROPERTY, ...]' lines");
    const char *name;
    json_object_foreach (hosts, name, member) {
        struct pbs_node *host = ARRAY_PUSH(config->nodes, config->node_count);
        host->name = xstrdup(name);
        if (setting_strings(member, &host->properties, err) < 0)
            return error_wrap(err, "line %d: %s", yaml_line(member), name);
    }
    return 0;
}

#define AT(field) offsetof(struct pbs_config, field)

static const struct setting settings[] = {
    {"default_queue", AT(default_queue), .read = read_name},
    {"dialect", AT(dialect), .read = read_dialect},
    {"gpu_mode", AT(gpu_mode), .read = read_mode},
    {"keep_completed", AT(keep_completed_s), .read = setting_duration},
    {"mail_command", AT(mail_command), .read = setting_strings},
    {"properties", 0, .read = read_properties},
    {"queues", 0, .read = read_queues},
    {"server", AT(server), .read = read_name},
    {"shared_jobs_per_gpu", AT(shared_jobs_per_gpu), .read = read_shared_jobs},
    {0},
};

int pbs_config_read(const json_t *node, void *target, struct error *err)
{
    struct pbs_config *config = target;
    if (settings_read(node, settings, config, err) < 0)
        return -1;
    if (config->queue_count && !pbs_config_queue(config, pbs_config_default_queue(config)))
        return error_set(err, ERROR_INVALID, "default_queue '%s' is not one of the queues",
                         config->default_queue);
    return 0;
}

void pbs_config_clear(struct pbs_config *config)
{
    free(config->server);
    free(config->default_queue);
    free(config->gpu_mode);
    strings_clear(&config->mail_command);
    for (size_t i = 0; i < config->queue_count; i++) {
        free(config->queues[i].name);
        strings_clear(&config->queues[i].defaults);
    }
    free(config->queues);
    for (size_t i = 0; i < config->node_count; i++) {
        free(config->nodes[i].name);
        strings_clear(&config->nodes[i].properties);
    }
    free(config->nodes);
}

const struct pbs_queue *pbs_config_queue(const struct pbs_config *config, const char *name)
{
    for (size_t i = 0; i < config->queue_count; i++) {
        if (string_equal(config->queues[i].name, name))
            return &config->queues[i];
    }
    return NULL;
}

const char *pbs_config_default_queue(const struct pbs_config *config)
{
    if (config->default_queue)
        return config->default_queue;
    return config->queue_count ? config->queues[0].name : "batch";
}
