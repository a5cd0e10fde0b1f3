#include "config/config.h"

#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text_file.h"
#include "base/units.h"
#include "config/setting.h"

#define AT(field) offsetof(struct config, field)
#define DAY_S INT64_C(86400)
#define LABELS_MAX 256
#define LABEL_MAX_BYTES 127
#define SYSFS_ROOT_MAX_BYTES 255

/* Sets *is_second. */
static int read_either(const json_t *node, const char *first, const char *second, bool *is_second,
                       struct error *err)
{
    const char *text = setting_scalar(node, err);
    if (!text)
        return -1;
    int found = string_index((const char *const[]){first, second}, 2, text);
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not %s or %s", text, first, second);
    *is_second = found;
    return 0;
}

static int read_absolute_path(const json_t *node, void *target, struct error *err)
{
    if (setting_string(node, target, err) < 0)
        return -1;
    const char *path = *(char **)target;
    return *path == '/' ? 0
                        : error_set(err, ERROR_INVALID, "'%.80s' is not an absolute path", path);
}

static int read_mask_style(const json_t *node, void *target, struct error *err)
{
    return read_either(node, "numbers", "uuids", target, err);
}

static int read_order(const json_t *node, void *target, struct error *err)
{
    return read_either(node, "fair", "quick", target, err);
}

/* A private daemon changes directory, so the path must be absolute. */
static int read_sysfs_root(const json_t *node, void *target, struct error *err)
{
    if (setting_string(node, target, err) < 0)
        return -1;
    const char *path = *(char **)target;
    if (*path != '/' || strlen(path) > SYSFS_ROOT_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "must be an absolute path of at most %d bytes",
                         SYSFS_ROOT_MAX_BYTES);
    return 0;
}

static int read_ignored_xids(const json_t *node, void *target, struct error *err)
{
    struct config *config = target;
    AUTO_STRINGS struct strings words = {0};
    if (setting_strings(node, &words, err) < 0)
        return -1;
    for (size_t i = 0; i < words.count; i++) {
        int64_t *xid = ARRAY_PUSH(config->ignored_xids, config->ignored_xid_count);
        if (integer_parse(words.items[i], 1, 9999, xid, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_label_word(const char *word, const char *punctuation)
{
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) ||
           (word[length] && strchr(punctuation, word[length])))
        length++;
    return length && length <= LABEL_MAX_BYTES && !word[length];
}

static int read_labels(const json_t *node, void *target, struct error *err)
{
    json_t *labels = yaml_value(node), *item;
    if (!json_is_object(labels) || json_object_size(labels) > LABELS_MAX)
        return error_set(err, ERROR_INVALID, "expected up to %d 'KEY: VALUE' lines", LABELS_MAX);
    const char *key;
    json_object_foreach (labels, key, item) {
        const char *value = setting_scalar(item, err);
        if (!value)
            return error_wrap(err, "%.80s", key);
        if (!is_label_word(key, "-_./") || !is_label_word(value, "-_./,: "))
            return error_set(err, ERROR_INVALID,
                             "'%.80s: %.80s': each is 1 to %d letters, digits and - _ . /", key,
                             value, LABEL_MAX_BYTES);
        strings_addf(target, "%s=%s", key, value);
    }
    return 0;
}

static const struct setting node_settings[] = {
    {"address", AT(node_address), .read = setting_string},
    {"labels", AT(node_labels), .read = read_labels},
    {0},
};

static const struct setting foreign_settings[] = {
    {"ignore_mib", AT(foreign_ignore_mib), .read = setting_count},
    {0},
};

static const struct setting history_settings[] = {
    {"keep", AT(history_keep_s), .read = setting_period},
    {"max_jobs", AT(history_max_jobs), .read = setting_count},
    {"max_log", AT(history_max_log_mib), .read = setting_size},
    {0},
};

static const struct setting script_settings[] = {
    {"command", offsetof(struct job_script, command), .read = setting_command},
    {"timeout", offsetof(struct job_script, timeout_s), .read = setting_period},
    {0},
};

static const struct setting settings[] = {
    {"admin_group", AT(admin_group), .read = setting_string},
    {"confine_logins", AT(confine_logins), .read = setting_bool},
    {"cuda_visible_devices", AT(mask_by_uuid), .read = read_mask_style},
    {"device_folder", AT(device_folder), .read = setting_string},
    {"epilog", AT(epilog), .section = script_settings},
    {"fair_share_half_life", AT(fair_share_half_life_s), .read = setting_period},
    {"foreign", 0, .section = foreign_settings},
    {"history", 0, .section = history_settings},
    {"hook", AT(monitoring), .section = hook_settings},
    {"idle_exit", AT(idle_exit_s), .read = setting_period},
    {"ignored_xids", 0, .read = read_ignored_xids},
    {"kill_grace", AT(kill_grace_s), .read = setting_duration},
    {"kubernetes", AT(kubernetes), .section = kube_settings},
    {"limits", AT(limits.general), .section = limit_settings},
    {"max_processes", AT(max_processes), .read = setting_count},
    {"metrics", AT(monitoring), .section = metrics_settings},
    {"node", 0, .section = node_settings},
    {"order", AT(quick_order), .read = read_order},
    {"pbs", AT(pbs), .read = pbs_config_read},
    {"probe_deadline", AT(probe_deadline_s), .read = setting_period},
    {"projects", AT(limits), .read = limits_read_projects},
    {"prolog", AT(prolog), .section = script_settings},
    {"require_fabric", AT(require_fabric), .read = setting_bool},
    {"sampling", AT(monitoring), .section = sampling_settings},
    {"scratch_folder", AT(scratch_folder), .read = read_absolute_path},
    {"shares", AT(shares), .section = shares_settings},
    {"sysfs_root", AT(sysfs_root), .read = read_sysfs_root},
    {"user_limits", AT(limits), .read = limits_read_users},
    {0},
};

struct config *config_parse(const char *text, struct error *err)
{
    struct config *config = xcalloc(1, sizeof *config);
    *config = (struct config){
        .kill_grace_s = 10,
        .idle_exit_s = 600,
        .probe_deadline_s = 4,
        .fair_share_half_life_s = 7 * DAY_S,
        .history_keep_s = 90 * DAY_S,
        .history_max_jobs = INT32_MAX,

        .max_processes = UNKNOWN,
        .foreign_ignore_mib = UNKNOWN,
        .require_fabric = true,
        .device_folder = xstrdup("/dev"),
        .monitoring = monitoring_defaults(),
        .shares = SHARES_CONFIG_DEFAULTS,
        .pbs = PBS_CONFIG_DEFAULTS,
        .limits = limits_defaults(),
        .prolog.timeout_s = 60,
        .epilog.timeout_s = 60,
    };
    AUTO_JSON json_t *root = yaml_parse(text, err);
    if (root && settings_read(root, settings, config, err) == 0 &&
        kube_config_finish(&config->kubernetes, err) == 0)
        return config;
    config_free(config);
    return NULL;
}

struct config *config_read(const char *path, struct error *err)
{
    AUTO_TEXT struct text contents = {0};
    if (text_file_read(path, YAML_MAX_BYTES, &contents, err) < 0 && err->kind != ERROR_NOT_FOUND)
        return NULL;
    struct config *config = config_parse(text_get(&contents), err);
    if (!config)
        error_wrap(err, "%s", path);
    return config;
}

struct config *config_read_for_plugin(struct error *err)
{
    const char *home = getenv("GPULOT_HOME");
    AUTO_FREE char *path =
        home && *home ? xasprintf("%s/gpulot.yaml", home) : xstrdup(CONFIG_SYSTEM_FILE);
    return config_read(path, err);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    free(config->admin_group);
    strings_clear(&config->node_labels);
    free(config->node_address);
    free(config->device_folder);
    free(config->scratch_folder);
    free(config->sysfs_root);
    strings_clear(&config->monitoring.hook);
    free(config->ignored_xids);
    limits_config_clear(&config->limits);
    strings_clear(&config->prolog.command);
    strings_clear(&config->epilog.command);
    pbs_config_clear(&config->pbs);
    kube_config_clear(&config->kubernetes);
    free(config);
}

int64_t config_grace_s(const struct config *config, int64_t asked_s)
{
    return asked_s == UNKNOWN ? config->kill_grace_s : asked_s;
}
