#include "kube/webhook/visibility.h"

#include "base/text.h"
#include "kube/common/object.h"

static const char *const lists[] = {"initContainers", "containers"};

static bool gets_cards(const json_t *container, const struct kube_pod_request *wanted)
{
    for (size_t i = 0; i < wanted->ask_count; i++) {
        if (string_equal(wanted->asks[i].container, json_get_string(container, "name", "")))
            return true;
    }
    json_t *limits = kube_field(container, "resources", "limits"), *value;
    const char *name;
    json_object_foreach (limits, name, value) {
        if (kube_resource_is_nvidias(name) && !string_equal(json_get_string(limits, name, ""), "0"))
            return true;
    }
    return json_array_size(kube_field(container, "resources", "claims")) > 0;
}

static bool is_the_variable(const json_t *entry)
{
    return string_equal(json_get_string(entry, "name", ""), KUBE_VISIBLE_VARIABLE);
}

static bool names_no_card(const json_t *entry)
{
    const char *value = json_get_string(entry, "value", "");
    return !json_object_get(entry, "valueFrom") &&
           (!*value || string_equal(value, "void") || string_equal(value, "none"));
}

static void amend_container(const json_t *container, const char *path, bool has_cards,
                            struct kube_answer *answer)
{
    const json_t *env = json_object_get(container, "env");
    bool hidden = false;
    for (size_t i = json_array_size(env); i-- > 0;) {
        const json_t *entry = json_array_get(env, i);
        if (!is_the_variable(entry))
            continue;
        if (!has_cards && names_no_card(entry)) {
            hidden = true;
            continue;
        }
        json_array_append_new(answer->patch, json_pack("{ss so}", "op", "remove", "path",
                                                       json_sprintf("%s/%zu", path, i)));
        strings_addf(&answer->warnings,
                     "container %.63s: its own " KUBE_VISIBLE_VARIABLE " is dropped, since it "
                     "would replace the cards that it is granted",
                     json_get_string(container, "name", ""));
    }
    if (has_cards || hidden)
        return;
    json_t *entry = json_pack("{ss ss}", "name", KUBE_VISIBLE_VARIABLE, "value", "void");
    json_array_append_new(answer->patch, json_pack("{ss so so}", "op", "add", "path",
                                                   json_sprintf("%s%s", path, env ? "/-" : ""),
                                                   "value", env ? entry : json_pack("[o]", entry)));
}

void kube_visibility_amend(const json_t *pod, const struct kube_pod_request *wanted,
                           struct kube_answer *answer)
{
    for (size_t list = 0; list < ARRAY_LEN(lists); list++) {
        size_t place;
        json_t *container;
        json_array_foreach (kube_field(pod, "spec", lists[list]), place, container) {
            AUTO_FREE char *path = xasprintf("/spec/%s/%zu/env", lists[list], place);
            amend_container(container, path, gets_cards(container, wanted), answer);
        }
    }
}

static void add_sources(const json_t *container, struct kube_env_sources *sources)
{
    size_t i;
    json_t *source;
    json_array_foreach (json_object_get(container, "envFrom"), i, source) {
        const char *prefix = json_get_string(source, "prefix", "");
        bool secret = json_object_get(source, "secretRef") != NULL;
        const char *name = kube_text(source, secret ? "secretRef" : "configMapRef", "name");
        if (*name && string_starts(KUBE_VISIBLE_VARIABLE, prefix))
            *ARRAY_PUSH(sources->items, sources->count) =
                (struct kube_env_source){secret, name, &KUBE_VISIBLE_VARIABLE[strlen(prefix)]};
    }
}

static int check_container(const json_t *container, bool has_cards,
                           struct kube_env_sources *sources, struct error *err)
{
    bool hidden = false;
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(container, "env"), i, entry) {
        if (is_the_variable(entry) && (has_cards || !names_no_card(entry)))
            return error_set(err, ERROR_INVALID,
                             "container %.63s sets " KUBE_VISIBLE_VARIABLE ", which would replace "
                             "the cards that it is granted; remove it",
                             json_get_string(container, "name", ""));
        hidden |= is_the_variable(entry);
    }
    if (!hidden)
        add_sources(container, sources);
    return 0;
}

int kube_visibility_check(const json_t *pod, const struct kube_pod_request *wanted,
                          struct kube_env_sources *sources, struct error *err)
{
    for (size_t list = 0; list < ARRAY_LEN(lists); list++) {
        size_t place;
        json_t *container;
        json_array_foreach (kube_field(pod, "spec", lists[list]), place, container) {
            if (check_container(container, gets_cards(container, wanted), sources, err) < 0)
                return -1;
        }
    }
    return 0;
}
