#include "kube/uninstall.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/common/object.h"
#include "kube/node/label_set.h"
#include "kube/node/reporter.h"

#define GPULOT_LABEL "app.kubernetes.io/name=gpulot"
#define PAGE_ITEMS 100
/* The pod of a Node that is down never ends. */
#define STOP_TIMEOUT_MS 90000
#define POLL_MS 300

struct uninstall {
    const struct kube_program *program;
    struct kube_api *api;
    json_t *our_nodes, *others_nodes; /* names, as keys */
    size_t running;                   /* of the release's plugins and schedulers */
};

/* An object that has already gone is no failure. Takes `body`. */
static int change(const struct uninstall *uninstall, const char *method, const char *path,
                  json_t *body, struct error *err)
{
    AUTO_JSON json_t *owned = body;
    AUTO_JSON json_t *reply = kube_call_wait(uninstall->api, method, path, owned, err);
    return reply || err->kind == ERROR_NOT_FOUND ? 0 : error_wrap(err, "%s %s", method, path);
}

typedef int visit_fn(struct uninstall *uninstall, const json_t *object, struct error *err);

static int visit_all(struct uninstall *uninstall, const char *collection, const char *labels,
                     visit_fn *visit, struct error *err)
{
    AUTO_FREE char *selector = kube_escape(labels), *page = xstrdup("");
    do {
        AUTO_FREE char *path = xasprintf("%s?labelSelector=%s&limit=%d&continue=%s", collection,
                                         selector, PAGE_ITEMS, page);
        AUTO_JSON json_t *list = kube_call_wait(uninstall->api, "GET", path, NULL, err);
        if (!list)
            return error_wrap(err, "GET %s", collection);
        size_t i;
        json_t *object;
        json_array_foreach (json_object_get(list, "items"), i, object) {
            if (visit(uninstall, object, err) < 0)
                return -1;
        }
        free(page);
        page = kube_escape(kube_text(list, "metadata", "continue"));
    } while (*page);
    return 0;
}

static int note_pod(struct uninstall *uninstall, const json_t *pod, struct error *err)
{
    (void)err;
    const struct kube_options *options = uninstall->program->options;
    const json_t *labels = kube_field(pod, "metadata", "labels");
    const char *component = json_get_string(labels, "app.kubernetes.io/component", "");
    const char *node = kube_text(pod, "spec", "nodeName");
    bool ours = string_equal(kube_text(pod, "metadata", "namespace"), options->namespace) &&
                string_equal(json_get_string(labels, "app.kubernetes.io/instance", ""),
                             options->helm_release);
    bool plugin = string_starts(component, "node");
    uninstall->running += ours && (plugin || string_equal(component, "scheduler"));
    AUTO_FREE char *name = kube_object_name(pod);
    if (plugin && *node)
        json_object_set_new(ours ? uninstall->our_nodes : uninstall->others_nodes, node,
                            json_string(name));
    return 0;
}

static int find_pods(struct uninstall *uninstall, struct error *err)
{
    uninstall->running = 0;
    return visit_all(uninstall, "/api/v1/pods", GPULOT_LABEL, note_pod, err);
}

/* Takes `patch`. */
static int patch_node(const struct uninstall *uninstall, const char *name, json_t *patch,
                      struct error *err)
{
    AUTO_FREE char *path = xasprintf("/api/v1/nodes/%s/status", name);
    return change(uninstall, "PATCH", path, patch, err);
}

static int mark_nodes(const struct uninstall *uninstall, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (uninstall->our_nodes, name, value) {
        json_t *patch =
            json_pack("{s{s{ss}}}", "metadata", "annotations", KUBE_UNINSTALL_KEY, "true");
        if (patch_node(uninstall, name, patch, err) < 0)
            return -1;
    }
    return 0;
}

static int stop_pods(struct uninstall *uninstall, struct error *err)
{
    static const char *const kinds[] = {"daemonsets", "deployments"};
    const struct kube_options *options = uninstall->program->options;
    AUTO_FREE char *labels = xasprintf(
        GPULOT_LABEL ",app.kubernetes.io/instance=%s,app.kubernetes.io/component!=webhook",
        options->helm_release);
    AUTO_FREE char *selector = kube_escape(labels);
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        AUTO_FREE char *path = xasprintf("/apis/apps/v1/namespaces/%s/%s?labelSelector=%s",
                                         options->namespace, kinds[i], selector);
        if (change(uninstall, "DELETE", path, NULL, err) < 0)
            return -1;
    }
    for (int64_t until_ms = clock_steady_ms() + STOP_TIMEOUT_MS;
         uninstall->running && clock_steady_ms() < until_ms;) {
        clock_sleep_ms(POLL_MS);
        if (find_pods(uninstall, err) < 0)
            return -1;
    }
    if (uninstall->running)
        log_notice("%zu pod%s did not stop; run `gpulot-kube withdraw` on each one's host",
                   uninstall->running, plural((int64_t)uninstall->running));
    return 0;
}

static int delete_slices(const struct uninstall *uninstall, const char *node, struct error *err)
{
    const struct kube_config *config = &uninstall->program->config->kubernetes;
    AUTO_FREE char *fields = xasprintf("spec.nodeName=%s,spec.driver=%s", node, config->dra_driver);
    AUTO_FREE char *selector = kube_escape(fields), *labels = kube_escape(GPULOT_LABEL);
    AUTO_FREE char *path =
        xasprintf("/apis/resource.k8s.io/v1/resourceslices?fieldSelector=%s&labelSelector=%s",
                  selector, labels);
    return change(uninstall, "DELETE", path, NULL, err);
}

/* A Node that our plugin left earlier has only our labels: its report may by now be Volcano's. */
static int clear_node(struct uninstall *uninstall, const json_t *object, struct error *err)
{
    const char *name = kube_text(object, "metadata", "name");
    bool marked = *kube_annotation(object, KUBE_UNINSTALL_KEY);
    if (!marked && !*kube_annotation(object, KUBE_OWNED_LABELS_KEY))
        return 0;
    const char *other = json_get_string(uninstall->others_nodes, name, NULL);
    if (other) {
        log_notice("%s is left as it is, since the pod %s there is of another release", name,
                   other);
        return 0;
    }
    if (marked && delete_slices(uninstall, name, err) < 0)
        return -1;
    json_t *patch = kube_labels_removal(object);
    AUTO_JSON json_t *report = kube_reporter_removal(&uninstall->program->config->kubernetes.names);
    if (marked)
        json_object_update_recursive(patch, report);
    return patch_node(uninstall, name, patch, err);
}

static int delete_leases(const struct uninstall *uninstall, struct error *err)
{
    static const char *const names[] = {"scheduler", "kube-scheduler"};
    const struct kube_options *options = uninstall->program->options;
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        AUTO_FREE char *path = xasprintf("/apis/coordination.k8s.io/v1/namespaces/%s/leases/%s-%s",
                                         options->namespace, options->helm_release, names[i]);
        if (change(uninstall, "DELETE", path, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static void uninstall_clear(struct uninstall *uninstall)
{
    json_decref(uninstall->our_nodes);
    json_decref(uninstall->others_nodes);
    kube_api_free(uninstall->api);
}

int kube_uninstall_run(struct kube_program *program, struct error *err)
{
    AUTO(uninstall_clear)
    struct uninstall uninstall = {
        .program = program,
        .api = kube_api_new(program->base, program->options->kubeconfig, err),
        .our_nodes = json_object(),
        .others_nodes = json_object()};
    if (!uninstall.api || find_pods(&uninstall, err) < 0 || mark_nodes(&uninstall, err) < 0 ||
        stop_pods(&uninstall, err) < 0 ||
        visit_all(&uninstall, "/api/v1/nodes", "", clear_node, err) < 0)
        return -1;
    return delete_leases(&uninstall, err);
}
