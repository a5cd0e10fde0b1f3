#include "kube/nvidia_file.h"

#include "base/alloc.h"
#include "base/text_file.h"
#include "config/kubernetes.h"
#include "kube/flags.h"

static int take_value(const json_t *node, const char *key, struct kube_options *options,
                      struct error *err)
{
    const struct kube_flag *flag = kube_flags;
    while (flag->names && !(flag->file_key && string_equal(flag->file_key, key)))
        flag++;
    if (!flag->names)
        return error_set(err, ERROR_INVALID, "line %d: flags.%.80s is not supported",
                         yaml_line(node), key);
    /* The plugin and the labeller share one file, and its `gfd` section is for the labeller. */
    bool anothers = options->verb == KUBE_NODE && string_equal(key, "gfd.outputFile");
    if (anothers || json_is_null(yaml_value(node)) || json_object_get(options->values, flag->names))
        return 0;
    AUTO_STRINGS struct strings items = {0};
    if (setting_strings(node, &items, err) < 0)
        return error_wrap(err, "line %d: flags.%s", yaml_line(node), key);
    AUTO_FREE char *text = strings_join(&items, ",");
    return json_object_set_new(options->values, flag->names, json_string_nocheck(text));
}

static int take_values(const json_t *node, const char *prefix, struct kube_options *options,
                       struct error *err)
{
    if (!json_is_object(yaml_value(node)) && !json_is_null(yaml_value(node)))
        return error_set(err, ERROR_INVALID, "expected 'key: value' lines");
    const char *name;
    json_t *field;
    json_object_foreach (yaml_value(node), name, field) {
        bool section = !*prefix && (string_equal(name, "plugin") || string_equal(name, "gfd"));
        AUTO_FREE char *key = xasprintf("%s%s%s", prefix, name, section ? "." : "");
        if ((section ? take_values : take_value)(field, key, options, err) < 0)
            return -1;
    }
    return 0;
}

static int read_flags(const json_t *node, void *target, struct error *err)
{
    return take_values(node, "", target, err);
}

static int read_version(const json_t *node, void *target, struct error *err)
{
    (void)target;
    const char *text = setting_scalar(node, err);
    if (text && !string_equal(text, "v1"))
        return error_set(err, ERROR_INVALID, "'%.80s' is not v1", text);
    return text ? 0 : -1;
}

static int read_unsupported(const json_t *node, void *target, struct error *err)
{
    (void)target;
    const json_t *value = yaml_value(node);
    if (json_is_string(value) || json_object_size(value) || json_array_size(value))
        return error_set(err, ERROR_INVALID, "this is not supported");
    return 0;
}

static int read_devices(const json_t *node, void *target, struct error *err)
{
    (void)target;
    if (string_equal(json_get_string(node, "value", ""), "all"))
        return 0;
    return error_set(err, ERROR_INVALID, "only 'all' is supported; choose cards in gpulot.yaml");
}

static const struct setting resource_settings[] = {
    {"name", offsetof(struct kube_replicas, resource), .read = setting_string},
    {"replicas", offsetof(struct kube_replicas, count), .read = setting_count},
    {"devices", 0, .read = read_devices},
    {"rename", 0, .read = read_unsupported},
    {0},
};

static int read_resources(const json_t *node, void *target, struct error *err)
{
    struct kube_time_slicing *slicing = target;
    if (!json_is_array(yaml_value(node)))
        return error_set(err, ERROR_INVALID, "expected a list");
    size_t i;
    json_t *item;
    json_array_foreach (yaml_value(node), i, item) {
        struct kube_replicas *replicas = ARRAY_PUSH(slicing->resources, slicing->resource_count);
        if (settings_read(item, resource_settings, replicas, err) < 0)
            return -1;
        AUTO_FREE char *name = TAKE(replicas->resource);
        if (!name || replicas->count < 2 || replicas->count > KUBE_MAX_COPIES)
            return error_set(err, ERROR_INVALID, "line %d: give a name, and 2 to %d replicas",
                             yaml_line(item), KUBE_MAX_COPIES);
        replicas->resource = xasprintf("%s%s", strchr(name, '/') ? "" : "nvidia.com/", name);
        if (!string_equal(replicas->resource, "nvidia.com/gpu") &&
            !string_starts(replicas->resource, "nvidia.com/mig-"))
            return error_set(err, ERROR_INVALID,
                             "line %d: '%.80s' is not nvidia.com/gpu or nvidia.com/mig-PROFILE",
                             yaml_line(item), name);
    }
    return 0;
}

static const struct setting slicing_settings[] = {
    {"renameByDefault", offsetof(struct kube_time_slicing, rename), .read = setting_bool},
    {"failRequestsGreaterThanOne", offsetof(struct kube_time_slicing, refuse_several),
     .read = setting_bool},
    {"resources", 0, .read = read_resources},
    {0},
};

static const struct setting sharing_settings[] = {
    {"timeSlicing", offsetof(struct kube_options, time_slicing), .section = slicing_settings},
    {"mps", 0, .read = read_unsupported},
    {0},
};

static const struct setting settings[] = {
    {"version", 0, .read = read_version},        {"flags", 0, .read = read_flags},
    {"sharing", 0, .section = sharing_settings}, {"resources", 0, .read = read_unsupported},
    {"imex", 0, .read = read_unsupported},       {0},
};

int kube_nvidia_file_read(const char *path, struct kube_options *options, struct error *err)
{
    AUTO_TEXT struct text contents = {0};
    if (text_file_read(path, YAML_MAX_BYTES, &contents, err) < 0)
        return -1;
    AUTO_JSON json_t *root = yaml_parse(text_get(&contents), err);
    if (!root || settings_read(root, settings, options, err) < 0)
        return error_wrap(err, "%s", path);
    return 0;
}
