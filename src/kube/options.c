#include "kube/options.h"

#include "base/alloc.h"
#include "kube/flags.h"
#include "kube/nvidia_file.h"

#define FEATURE_FILE "/etc/kubernetes/node-feature-discovery/features.d/gfd"

static bool among(const char *list, const char *word)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, list, ',');
    return string_index((const char *const *)words.items, words.count, word) >= 0;
}

static int name_length(const struct kube_flag *flag)
{
    return (int)strcspn(flag->names, ",");
}

static bool is_switch(const struct kube_flag *flag)
{
    return flag->fallback && among("true,false", flag->fallback);
}

static const struct kube_flag *find_flag(enum kube_verb verb, const char *name)
{
    for (const struct kube_flag *flag = kube_flags; flag->names; flag++) {
        if (flag->verbs & verb && among(flag->names, name))
            return flag;
    }
    return NULL;
}

static void take_flag(json_t *values, const struct kube_flag *flag, const char *value)
{
    const char *earlier = json_get_string(values, flag->names, NULL);
    bool adds = earlier && flag->offset == offsetof(struct kube_options, listings);
    AUTO_FREE char *text = adds ? xasprintf("%s,%s", earlier, value) : xstrdup(value);
    json_object_set_new(values, flag->names, json_string_nocheck(text));
}

/* The name of its value in the help; NULL for a switch. */
static const char *value_name(const struct kube_flag *flag, const char *name)
{
    if (is_switch(flag))
        return NULL;
    if (strstr(name, "-file") || strstr(name, "-socket") || string_equal(name, "kubeconfig"))
        return "FILE";
    return strstr(name, "-dir") || strstr(name, "-root") ? "FOLDER" : "VALUE";
}

static const char *keep(struct kube_syntax *syntax, const char *string)
{
    strings_add(&syntax->strings, string);
    return syntax->strings.items[syntax->strings.count - 1];
}

/* Adds a rule for each of the flag's names. The help lists only the first, and only if it works. */
static void add_rules(struct kube_syntax *syntax, size_t *count, const struct kube_flag *flag)
{
    AUTO_TEXT struct text summary = {0};
    if (flag->read)
        text_addf(&summary, "%s%s%s", flag->help, flag->fallback ? "; default " : "",
                  flag->fallback ? flag->fallback : "");
    if (flag->variables)
        text_addf(&summary, " [%s]", flag->variables);
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, flag->names, ',');
    for (size_t i = 0; i < names.count; i++) {
        const char *name = keep(syntax, names.items[i]);
        const char *help = i == 0 && flag->read ? keep(syntax, text_get(&summary)) : NULL;
        *ARRAY_PUSH(syntax->rules, *count) = (struct flag_rule){name, value_name(flag, name), help};
    }
}

void kube_syntax_make(struct kube_syntax *syntax, enum kube_verb verb)
{
    *syntax = (struct kube_syntax){0};
    size_t count = 0, operands = verb == KUBE_RESUME;
    for (const struct kube_flag *flag = kube_flags; flag->names; flag++) {
        if (flag->verbs & verb)
            add_rules(syntax, &count, flag);
    }
    syntax->rules = array_grow(syntax->rules, count, sizeof *syntax->rules);
    syntax->syntax = (struct syntax){{syntax->rules}, .style = FLAGS_GO, .max_operands = operands};
}

void kube_syntax_clear(struct kube_syntax *syntax)
{
    free(syntax->rules);
    strings_clear(&syntax->strings);
}

static void take_variables(struct kube_options *options, const struct kube_flag *flag)
{
    AUTO_STRINGS struct strings names = {0};
    strings_split(&names, flag->variables, ',');
    for (size_t i = 0; i < names.count && !json_object_get(options->values, flag->names); i++) {
        const char *value = getenv(names.items[i]);
        if (value && (*value || flag->offset == offsetof(struct kube_options, output_file)))
            take_flag(options->values, flag, value);
    }
}

static int apply(struct kube_options *options, const struct kube_flag *flag, struct error *err)
{
    const char *given = json_get_string(options->values, flag->names, NULL);
    const char *text = given ? given : flag->fallback;
    AUTO_TEXT struct text title = {0};
    text_addf(&title, "--%.*s", name_length(flag), flag->names);
    if (flag->variables)
        text_addf(&title, " (%s)", flag->variables);

    if (flag->read && text && flag->read(text, (char *)options + flag->offset, err) < 0)
        return error_wrap(err, "%s", text_get(&title));
    if (!flag->read && given && flag->harmless && !among(flag->harmless, given))
        return error_set(err, ERROR_INVALID, "%s: '%.80s' is not supported; %s", text_get(&title),
                         given, flag->help);
    if (!flag->read && given && !flag->harmless)
        strings_addf(&options->warnings, "%s has no effect here", text_get(&title));
    return 0;
}

static int settle(struct kube_options *options, struct error *err)
{
    if (options->verb == KUBE_LABELS && !options->output_file && !options->label_node)
        options->output_file = FEATURE_FILE;
    if (!options->device_root)
        options->device_root = options->driver_root;
    if (options->verb == KUBE_NODE && !options->kubelet_socket) {
        json_t *path = json_sprintf("%s/device-plugins/kubelet.sock", options->kubelet_folder);
        if (!path)
            return error_set(err, ERROR_INVALID, "--kubelet-dir is not UTF-8");
        json_object_set_new(options->values, "kubelet-socket", path);
        options->kubelet_socket = json_string_value(path);
    }
    if (options->verb == KUBE_WEBHOOK && !options->webhook_address)
        return error_set(err, ERROR_INVALID, "give --webhook-address");
    if (options->label_node && !options->node_name)
        return error_set(err, ERROR_INVALID, "--label-node needs --node-name or NODE_NAME");
    if (options->pass_device_specs && options->mig_strategy != MIG_STRATEGY_NONE)
        return error_set(err, ERROR_INVALID,
                         "--pass-device-specs is not supported with a MIG strategy; use CDI");
    if (!options->webhook_address != !options->tls_certificate ||
        !options->webhook_address != !options->tls_key)
        return error_set(err, ERROR_INVALID,
                         "--webhook-address, --tls-cert-file and --tls-key-file go together");
    return 0;
}

int kube_options_read(struct kube_options *options, enum kube_verb verb,
                      const struct arguments *arguments, struct error *err)
{
    *options = (struct kube_options){.verb = verb, .values = json_object()};
    options->uuid = arguments->operand_count ? arguments->operands[0] : NULL;
    for (size_t i = 0; i < arguments->option_count; i++) {
        const struct flag *given = &arguments->options[i];
        take_flag(options->values, find_flag(verb, given->name),
                  given->value ? given->value : "true");
    }
    for (const struct kube_flag *flag = kube_flags; flag->names; flag++) {
        if (flag->verbs & verb && flag->variables)
            take_variables(options, flag);
    }
    const char *file = json_get_string(options->values, "config-file", "");
    if (*file && kube_nvidia_file_read(file, options, err) < 0)
        return -1;
    for (const struct kube_flag *flag = kube_flags; flag->names; flag++) {
        if (flag->verbs & verb && apply(options, flag, err) < 0)
            return -1;
    }
    return settle(options, err);
}

void kube_options_clear(struct kube_options *options)
{
    for (size_t i = 0; i < options->time_slicing.resource_count; i++)
        free(options->time_slicing.resources[i].resource);
    free(options->time_slicing.resources);
    strings_clear(&options->warnings);
    json_decref(options->values);
}
