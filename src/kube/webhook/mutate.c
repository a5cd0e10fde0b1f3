#include "kube/webhook/mutate.h"

#include "base/text.h"
#include "kube/common/object.h"
#include "kube/share/volcano.h"
#include "kube/webhook/visibility.h"

/* A JSON Pointer to the member `key`, which has one slash, of the object at `path`. */
static json_t *pointer_to(const char *path, const char *key)
{
    const char *slash = strchr(key, '/');
    return json_sprintf("%s/%.*s~1%s", path, (int)(slash - key), key, slash + 1);
}

/* Takes `pointer`. */
static void add_member(json_t *patch, json_t *pointer, const char *value)
{
    json_array_append_new(patch,
                          json_pack("{ss so ss}", "op", "add", "path", pointer, "value", value));
}

static const char *list_of(const struct kube_ask *ask)
{
    return ask->stage == KUBE_STAGE_MAIN ? "containers" : "initContainers";
}

static char *amounts_path(const struct kube_ask *ask, const char *section)
{
    return xasprintf("/spec/%s/%zu/resources/%s", list_of(ask), ask->place, section);
}

/* Gives a resource of Volcano's older mode its newer name, if that is among `names`. */
static void rename_amount(const json_t *pod, const struct kube_ask *ask, const char **name,
                          const struct strings *names, json_t *patch)
{
    static const char *const sections[] = {"limits", "requests"};
    const char *newer = kube_volcano_newer_name(*name);
    if (!newer || !strings_contain(names, newer))
        return;
    const json_t *container = json_array_get(kube_field(pod, "spec", list_of(ask)), ask->place);
    for (size_t i = 0; i < ARRAY_LEN(sections); i++) {
        AUTO_FREE char *path = amounts_path(ask, sections[i]);
        if (json_object_get(kube_field(container, "resources", sections[i]), *name))
            json_array_append_new(patch, json_pack("{ss so so}", "op", "move", "from",
                                                   pointer_to(path, *name), "path",
                                                   pointer_to(path, newer)));
    }
    *name = newer;
}

/* The API server copies a limit to the requests. */
static void add_counts(struct kube_pod_request *wanted, const struct kube_names *names,
                       json_t *patch)
{
    for (struct kube_ask *ask = wanted->asks; ask < wanted->asks + wanted->ask_count; ask++) {
        if (ask->count_name)
            continue;
        ask->count_name = names->count.items[0];
        AUTO_FREE char *path = amounts_path(ask, "limits");
        add_member(patch, pointer_to(path, ask->count_name), "1");
    }
}

static int amend_for_volcano(const json_t *pod, struct kube_pod_request *wanted,
                             const struct kube_names *names, struct kube_answer *answer)
{
    static const char *const policies[] = {KUBE_POLICY_KEY, KUBE_HAMI_CARD_POLICY_KEY,
                                           KUBE_HAMI_NODE_POLICY_KEY};
    static const char *const filters[] = {KUBE_HAMI_USE_UUIDS_KEY, KUBE_HAMI_AVOID_UUIDS_KEY};
    for (size_t i = 0; i < ARRAY_LEN(policies); i++) {
        if (*kube_annotation(pod, policies[i]))
            strings_addf(&answer->warnings, "the annotation %s has no effect under Volcano",
                         policies[i]);
    }
    for (size_t i = 0; i < ARRAY_LEN(filters); i++) {
        if (*kube_annotation(pod, filters[i]))
            return error_set(&answer->denial, ERROR_INVALID,
                             "Volcano does not read the annotation %s; use volcano.sh/vgpu-%s",
                             filters[i], strchr(filters[i], '/') + 1);
    }
    for (struct kube_ask *ask = wanted->asks; ask < wanted->asks + wanted->ask_count; ask++) {
        rename_amount(pod, ask, &ask->count_name, &names->count, answer->patch);
        rename_amount(pod, ask, &ask->memory_name, &names->memory, answer->patch);
    }
    return kube_volcano_check(wanted, &answer->denial);
}

/* A pod that was copied from a running one has these. Volcano binds some pods without replacing
 * them. */
static void drop_grants(const json_t *pod, json_t *patch)
{
    static const char *const keys[] = {KUBE_ASSIGNMENT_KEY, KUBE_ASSIGNED_NODE_KEY,
                                       KUBE_BIND_PHASE_KEY, KUBE_TO_ALLOCATE_KEY,
                                       KUBE_HAMI_ASSIGNMENT_KEY};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (json_object_get(kube_field(pod, "metadata", "annotations"), keys[i]))
            json_array_append_new(patch, json_pack("{ss so}", "op", "remove", "path",
                                                   pointer_to("/metadata/annotations", keys[i])));
    }
}

/* NULL if the pod names one whose grants no node would honour. */
static const char *choose_scheduler(const json_t *pod, const struct kube_config *config,
                                    struct kube_answer *answer)
{
    const char *named = kube_text(pod, "spec", "schedulerName");
    if (strings_contain(&config->trusted_schedulers, named))
        return named;
    if (!*named || string_equal(named, "default-scheduler")) {
        add_member(answer->patch, json_string("/spec/schedulerName"), config->default_scheduler);
        return config->default_scheduler;
    }
    AUTO_FREE char *trusted = strings_join(&config->trusted_schedulers, ", ");
    error_set(&answer->denial, ERROR_INVALID,
              "the scheduler %.80s is not trusted to grant shares; leave out schedulerName, or "
              "name one of: %s",
              named, trusted);
    return NULL;
}

static int amend(const json_t *pod, const struct kube_config *config, struct kube_answer *answer)
{
    struct error *err = &answer->denial;
    AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
    if (kube_pod_request_read(&wanted, pod, &config->names, err) < 0)
        return -1;
    if (!wanted.ask_count)
        return 0;
    if (kube_pod_request_read_annotations(&wanted, pod, err) < 0 ||
        kube_check_no_node_name(pod, err) < 0)
        return -1;
    const char *scheduler = choose_scheduler(pod, config, answer);
    if (!scheduler)
        return -1;
    add_counts(&wanted, &config->names, answer->patch);
    drop_grants(pod, answer->patch);
    kube_visibility_amend(pod, &wanted, answer);
    if (config->runtime_class && !*kube_text(pod, "spec", "runtimeClassName"))
        add_member(answer->patch, json_string("/spec/runtimeClassName"), config->runtime_class);
    if (kube_scheduler_is_volcano(config, scheduler))
        return amend_for_volcano(pod, &wanted, &config->names, answer);
    if (*kube_annotation(pod, KUBE_GROUP_POLICY_KEY))
        return error_set(err, ERROR_INVALID, KUBE_GROUP_POLICY_REFUSAL);
    return 0;
}

json_t *kube_webhook_mutate(const json_t *review, const struct kube_config *config)
{
    AUTO_ANSWER struct kube_answer answer = {.patch = json_array()};
    amend(kube_field(review, "request", "object"), config, &answer);
    return kube_answer_to_json(&answer, review);
}

int kube_check_no_node_name(const json_t *pod, struct error *err)
{
    if (!*kube_text(pod, "spec", "nodeName"))
        return 0;
    return error_set(err, ERROR_INVALID,
                     "shares are given by the scheduler, which nodeName skips; use a "
                     "nodeSelector on kubernetes.io/hostname");
}
