#include "kube/dra/publisher.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "kube/api/watch.h"
#include "kube/common/object.h"
#include "kube/dra/slices.h"
#include "probe/sysfs.h"

#define SLICES_PATH "/apis/resource.k8s.io/v1/resourceslices"
/* The API server rewrites quantities, so a slice carries a hash of the devices as we gave them. */
#define DIGEST_KEY "gpulot/digest"
/* How soon an upgrade of the cluster, or a change of its feature gates, is noticed. */
#define FEATURES_LAST_MS (10 * 60 * 1000)
#define PADDED_MINOR 34

/* A round learns the cluster's features if it must, reads the Node and the slices, and then sends
 * the writes that are needed. Any failure starts it again. */
struct kube_publisher {
    const struct kube_device_state *state;
    struct kube_api *api;
    const char *node_name, *driver;
    char *selector;
    struct kube_watch *watch;
    struct event *timer;
    struct kube_call *call;
    bool again; /* something has changed since this round began */

    struct kube_dra_features features;
    int64_t features_until_ms;
    char *node_uid;
    json_t *writes;  /* an array of {"method", "path", "body"} */
    uint64_t digest; /* of the slices that were last wanted */
    bool started, published;
    int64_t write_count;
    int failures;
    char *fault;
};

static uint64_t digest_of(const json_t *value)
{
    AUTO_FREE char *text = json_compact(value);
    return bytes_hash(text, strlen(text));
}

static json_t *wanted_slices(const struct kube_publisher *publisher)
{
    const struct node *node = publisher->state->cards.node;
    AUTO_JSON json_t *roots = json_object();
    for (size_t i = 0; !node->simulated && i < node->gpu_count; i++) {
        AUTO_FREE char *root = sysfs_pci_root("", node->gpus[i].pci_bus_id);
        json_object_set_new(roots, node->gpus[i].uuid, json_nonempty(root));
    }
    return kube_dra_slices(node, &publisher->state->list, roots, publisher->features);
}

static void begin_round(struct kube_publisher *publisher)
{
    publisher->again = true;
    if (publisher->started && !publisher->call && !evtimer_pending(publisher->timer, NULL))
        kube_timer_set(publisher->timer, 0);
}

static void end_round(struct kube_publisher *publisher, const char *failure)
{
    json_array_clear(publisher->writes);
    kube_log_fault(&publisher->fault, "publishing the ResourceSlices", failure);
    publisher->published |= !failure;
    publisher->failures = failure ? publisher->failures + 1 : 0;
    if (failure)
        publisher->features_until_ms = 0;
    if (failure || publisher->again)
        kube_timer_set(publisher->timer, kube_backoff_ms(publisher->failures));
}

static void call(struct kube_publisher *publisher, const char *method, const char *path,
                 const json_t *body, void (*on_done)(const struct kube_reply *, void *))
{
    struct kube_plan plan = {
        .method = method, .path = path, .body = body, .on_done = on_done, .context = publisher};
    publisher->call = kube_call_start(publisher->api, &plan);
}

/* Ends the round, and gives NULL, if the call has failed. */
static struct kube_publisher *succeeded(const struct kube_reply *reply,
                                        struct kube_publisher *publisher)
{
    publisher->call = NULL;
    if (reply->failure)
        end_round(publisher, reply->failure);
    return reply->failure ? NULL : publisher;
}

static void on_written(const struct kube_reply *reply, void *context);

static void write_next(struct kube_publisher *publisher)
{
    const json_t *write = json_array_get(publisher->writes, 0);
    if (write)
        call(publisher, json_get_string(write, "method", ""), json_get_string(write, "path", ""),
             json_object_get(write, "body"), on_written);
    else
        end_round(publisher, NULL);
}

static void on_written(const struct kube_reply *reply, void *context)
{
    struct kube_publisher *publisher = succeeded(reply, context);
    if (!publisher)
        return;
    publisher->write_count++;
    json_array_remove(publisher->writes, 0);
    write_next(publisher);
}

/* Takes `metadata`. */
static json_t *slice_new(const struct kube_publisher *publisher, json_t *metadata, json_t *devices,
                         int64_t generation, size_t count)
{
    return json_pack("{ss ss so s{ss ss s{ss sI sI} sO}}", "apiVersion", "resource.k8s.io/v1",
                     "kind", "ResourceSlice", "metadata", metadata, "spec", "driver",
                     publisher->driver, "nodeName", publisher->node_name, "pool", "name",
                     publisher->node_name, "generation", (json_int_t)generation,
                     "resourceSliceCount", (json_int_t)count, "devices", devices);
}

/* The Node owns the slice, so that it goes when the Node does. */
static json_t *metadata_new(const struct kube_publisher *publisher, const char *digest,
                            const json_t *old)
{
    json_t *metadata = json_pack(
        "{s{ss} s{ss} s[{ss ss ss ss sb}]}", "labels", "app.kubernetes.io/name", "gpulot",
        "annotations", DIGEST_KEY, digest, "ownerReferences", "apiVersion", "v1", "kind", "Node",
        "name", publisher->node_name, "uid", publisher->node_uid, "controller", true);
    if (old) {
        json_object_set(metadata, "name", kube_field(old, "metadata", "name"));
        json_object_set(metadata, "resourceVersion",
                        kube_field(old, "metadata", "resourceVersion"));
    } else {
        json_object_set_new(metadata, "generateName",
                            json_sprintf("%s-%s-", publisher->node_name, publisher->driver));
    }
    return metadata;
}

static int64_t generation_of(const json_t *slice)
{
    return json_get_integer(kube_field(slice, "spec", "pool"), "generation", 0);
}

static char *digest_text(const struct kube_publisher *publisher, size_t place)
{
    return xasprintf("%016" PRIx64 "-%zu", publisher->digest, place);
}

/* Whether each wanted slice is there once, and all are of one generation. */
static bool is_current(const struct kube_publisher *publisher, const json_t *stored, size_t count)
{
    for (size_t place = 0; place < count; place++) {
        AUTO_FREE char *digest = digest_text(publisher, place);
        size_t found = 0, i;
        json_t *slice;
        json_array_foreach (stored, i, slice)
            found += string_equal(kube_annotation(slice, DIGEST_KEY), digest) &&
                     generation_of(slice) == generation_of(json_array_get(stored, 0));
        if (found != 1)
            return false;
    }
    return json_array_size(stored) == count;
}

/* Every slice is written under a new generation, which voids the old ones all at once. */
static void plan_writes(struct kube_publisher *publisher, const json_t *stored, json_t *wanted)
{
    int64_t generation = 0;
    for (size_t i = 0; i < json_array_size(stored); i++)
        generation = MAX(generation, generation_of(json_array_get(stored, i)));
    for (size_t i = 0; i < MAX(json_array_size(stored), json_array_size(wanted)); i++) {
        const json_t *old = json_array_get(stored, i);
        json_t *devices = json_array_get(wanted, i), *body = NULL;
        AUTO_FREE char *digest = digest_text(publisher, i);
        if (devices)
            body = slice_new(publisher, metadata_new(publisher, digest, old), devices,
                             generation + 1, json_array_size(wanted));
        AUTO_FREE char *name = kube_escape(kube_text(old, "metadata", "name"));
        json_array_append_new(publisher->writes,
                              json_pack("{ss so so*}", "method",
                                        !old   ? "POST"
                                        : body ? "PUT"
                                               : "DELETE",
                                        "path",
                                        json_sprintf(SLICES_PATH "%s%s", old ? "/" : "", name),
                                        "body", body));
    }
}

static void on_slices(const struct kube_reply *reply, void *context)
{
    struct kube_publisher *publisher = succeeded(reply, context);
    if (!publisher)
        return;
    AUTO_JSON json_t *wanted = wanted_slices(publisher);
    const json_t *stored = json_object_get(reply->body, "items");
    publisher->digest = digest_of(wanted);
    if (!is_current(publisher, stored, json_array_size(wanted)))
        plan_writes(publisher, stored, wanted);
    write_next(publisher);
}

static void on_node(const struct kube_reply *reply, void *context)
{
    struct kube_publisher *publisher = succeeded(reply, context);
    if (!publisher)
        return;
    free(publisher->node_uid);
    publisher->node_uid = xstrdup(kube_text(reply->body, "metadata", "uid"));
    AUTO_FREE char *selector = kube_escape(publisher->selector);
    AUTO_FREE char *path = xasprintf(SLICES_PATH "?fieldSelector=%s", selector);
    call(publisher, "GET", path, NULL, on_slices);
}

static void read_node(struct kube_publisher *publisher)
{
    AUTO_FREE char *path = xasprintf("/api/v1/nodes/%s/status", publisher->node_name);
    call(publisher, "GET", path, NULL, on_node);
}

static void on_version(const struct kube_reply *reply, void *context)
{
    struct kube_publisher *publisher = succeeded(reply, context);
    if (!publisher)
        return;
    /* Some distributions write 34+. */
    long minor = strtol(json_get_string(reply->body, "minor", ""), NULL, 10);
    publisher->features.needs_padding =
        publisher->features.consumable_capacity && minor <= PADDED_MINOR;
    publisher->features_until_ms = clock_steady_ms() + FEATURES_LAST_MS;
    read_node(publisher);
}

/* The API server drops the fields of a feature whose gate is off. */
static void on_trial(const struct kube_reply *reply, void *context)
{
    struct kube_publisher *publisher = succeeded(reply, context);
    if (!publisher)
        return;
    const json_t *device = json_array_get(kube_field(reply->body, "spec", "devices"), 0);
    bool consumable = json_get_bool(device, "allowMultipleAllocations");
    if (kube_config_has_rule(&publisher->state->program->config->kubernetes, KUBE_USE_DRA_SHARED) &&
        (!publisher->node_uid || consumable != publisher->features.consumable_capacity))
        log_notice("shared cards are offered %s",
                   consumable ? "by memory, cores and slots"
                              : "as fixed slots, since the cluster lacks DRAConsumableCapacity");
    publisher->features.consumable_capacity = consumable;
    call(publisher, "GET", "/version", NULL, on_version);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct kube_publisher *publisher = context;
    publisher->again = false;
    if (clock_steady_ms() < publisher->features_until_ms) {
        read_node(publisher);
        return;
    }
    AUTO_JSON json_t *devices =
        json_pack("[{ss sb}]", "name", "trial", "allowMultipleAllocations", true);
    AUTO_JSON json_t *trial =
        slice_new(publisher, json_pack("{ss}", "generateName", "gpulot-trial-"), devices, 1, 1);
    call(publisher, "POST", SLICES_PATH "?dryRun=All", trial, on_trial);
}

void kube_publisher_update(struct kube_publisher *publisher)
{
    AUTO_JSON json_t *wanted = wanted_slices(publisher);
    publisher->started = true;
    if (digest_of(wanted) != publisher->digest || clock_steady_ms() >= publisher->features_until_ms)
        begin_round(publisher);
}

static void on_listing(void *publisher)
{
    begin_round(publisher);
}

static void on_slice(const json_t *slice, bool gone, void *publisher)
{
    (void)slice, (void)gone;
    begin_round(publisher);
}

struct kube_publisher *kube_publisher_new(const struct kube_device_state *state,
                                          struct kube_api *api)
{
    const struct kube_program *program = state->program;
    struct kube_publisher *publisher = xcalloc(1, sizeof *publisher);
    *publisher = (struct kube_publisher){.state = state,
                                         .api = api,
                                         .node_name = program->options->node_name,
                                         .driver = program->config->kubernetes.dra_driver,
                                         .timer = evtimer_new(program->base, on_timer, publisher),
                                         .writes = json_array()};
    publisher->selector =
        xasprintf("spec.nodeName=%s,spec.driver=%s", publisher->node_name, publisher->driver);
    struct kube_watch_plan plan = {.path = SLICES_PATH,
                                   .selector = publisher->selector,
                                   .on_begin = on_listing,
                                   .on_object = on_slice,
                                   .on_listed = on_listing,
                                   .context = publisher};
    publisher->watch = kube_watch_new(program->base, api, &plan);
    return publisher;
}

void kube_publisher_free(struct kube_publisher *publisher)
{
    if (!publisher)
        return;
    kube_watch_free(publisher->watch);
    kube_call_cancel(&publisher->call);
    event_free(publisher->timer);
    json_decref(publisher->writes);
    free(publisher->selector);
    free(publisher->node_uid);
    free(publisher->fault);
    free(publisher);
}

const char *kube_publisher_obstacle(const struct kube_publisher *publisher)
{
    if (publisher->published)
        return NULL;
    return publisher->fault ? publisher->fault : "the ResourceSlices are not yet published";
}

int64_t kube_publisher_writes(const struct kube_publisher *publisher)
{
    return publisher->write_count;
}
