/* Kubernetes: a node's annotations, a quota, and a pod with its resources and annotations, all of
 * which its author can write. Each annotation must read back from its text. */
#include "config/config.h"
#include "fuzz.h"
#include "kube/common/object.h"
#include "kube/share/assignment.h"
#include "kube/share/report.h"
#include "kube/share/topology.h"
#include "kube/share/volcano.h"
#include "kube/webhook/mutate.h"
#include "kube/webhook/quota.h"
#include "kube/webhook/visibility.h"
#include "request/request_json.h"

static void try_node(const char *text, struct error *err)
{
    AUTO(kube_report_clear) struct kube_report report = {0}, again = {0};
    if (accepted(kube_report_parse(&report, text, err) == 0, err)) {
        AUTO_FREE char *written = kube_report_text(&report);
        CHECK(kube_report_parse(&again, written, err) == 0 && again.count == report.count);
        for (size_t i = 0; i < report.count; i++) {
            const struct kube_card *card = &report.cards[i];
            const struct kube_card *read = kube_report_find(&again, card->uuid);
            CHECK(read && read->slots == card->slots && read->memory_mib == card->memory_mib &&
                  read->healthy == card->healthy);
        }
    }
    struct node *node = node_new("n", 2);
    STRING_COPY(node->gpus[0].uuid, "a");
    STRING_COPY(node->gpus[1].uuid, "b");
    kube_topology_apply(node, text);
    CHECK(node_link(node, 0, 1).nvlinks == node_link(node, 1, 0).nvlinks);
    node_free(node);

    struct kube_heartbeat beat, echo;
    if (accepted(kube_heartbeat_parse(&beat, text, err) == 0, err)) {
        AUTO_FREE char *written = kube_heartbeat_text(beat);
        CHECK(kube_heartbeat_parse(&echo, written, err) == 0);
        CHECK(echo.sent_ms == beat.sent_ms && echo.interval_ms == beat.interval_ms);
    }
}

static void try_assignment(const char *text, const struct kube_pod_request *wanted,
                           struct error *err)
{
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0}, again = {0};
    if (!accepted(kube_assignment_parse(&assignment, text, wanted, err) == 0, err))
        return;
    AUTO_FREE char *written = kube_assignment_text(&assignment, wanted);
    CHECK(kube_assignment_parse(&again, written, wanted, err) == 0);
    AUTO_FREE char *rewritten = kube_assignment_text(&again, wanted);
    check_same(written, rewritten);

    int64_t cards = 0;
    for (size_t i = 0; i < wanted->ask_count; i++)
        cards += wanted->asks[i].cards;
    CHECK((int64_t)assignment.count == cards);
    AUTO_LOADS struct kube_loads loads = kube_loads_of(&assignment, wanted);
    for (size_t i = 0; i < assignment.count; i++) {
        const struct kube_share *share = &assignment.shares[i];
        const struct kube_load *load = kube_loads_at(&loads, share->uuid);
        CHECK(*share->uuid && load->memory_mib >= share->memory_mib && load->cores >= share->cores);
    }
}

/* Every container is served, and an init container takes nothing more. */
static void try_volcano(const char *text, const struct kube_pod_request *wanted, struct error *err)
{
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (!accepted(kube_volcano_parse(&assignment, text, wanted, err) == 0, err))
        return;
    AUTO_LOADS struct kube_loads loads = kube_loads_of(&assignment, wanted);
    int64_t unserved = (int64_t)assignment.count, slots = 0;
    for (size_t i = 0; i < wanted->ask_count; i++) {
        unserved -= wanted->asks[i].cards;
        slots += wanted->asks[i].stage == KUBE_STAGE_MAIN ? wanted->asks[i].cards : 0;
        json_decref(kube_volcano_progress(text, wanted, i));
    }
    for (size_t i = 0; i < loads.count; i++)
        slots -= loads.cards[i].slots;
    CHECK(!unserved && !slots);
}

/* The one object is both the pod and its namespace's quota. */
static void try_quota(json_t *object, const struct kube_config *config, struct error *err)
{
    const struct kube_names *names = &config->names;
    struct kube_usage usage;
    if (!kube_usage_of(&usage, object, config, 10000))
        return;
    CHECK(usage.amounts[KUBE_CARDS] > 0 && usage.amounts[KUBE_MEMORY_MIB] > 0);
    AUTO_JSON json_t *stored = kube_usage_to_json(&usage), *quotas = json_pack("[O]", object);
    struct kube_usage again = kube_usage_from_json(stored);
    CHECK(memcmp(again.amounts, usage.amounts, sizeof usage.amounts) == 0);
    bool fits_twice = accepted(kube_quotas_check(quotas, names, &usage, 1, &usage, err) == 0, err);
    CHECK(!fits_twice || kube_quotas_check(quotas, names, NULL, 0, &usage, err) == 0);
}

/* Returns whether the scheduler could serve it. */
static bool try_pod(const json_t *pod, const struct kube_config *config, struct error *err)
{
    AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
    if (!accepted(kube_pod_request_read(&wanted, pod, &config->names, err) == 0, err))
        return false;
    for (size_t i = 0; i < wanted.ask_count; i++) {
        AUTO_REQUEST struct request *request = kube_ask_request(&wanted.asks[i], POLICY_AUTO);
        AUTO_JSON json_t *json = request_to_json(request);
        AUTO_REQUEST struct request *read = request_from_json(json, err);
        CHECK(read && request_gpus(read) > 0 && card_needs_share(&read->groups->cards));
    }
    try_assignment(kube_annotation(pod, KUBE_ASSIGNMENT_KEY), &wanted, err);
    try_volcano(kube_annotation(pod, KUBE_ASSIGNMENT_KEY), &wanted, err);
    AUTO_LOADS struct kube_loads loads = {0};
    bool counted = kube_loads_of_pod(&loads, pod, &wanted);
    CHECK(counted == (loads.count > 0));
    struct kube_env_sources sources = {0};
    accepted(kube_visibility_check(pod, &wanted, &sources, err) == 0, err);
    free(sources.items);
    return !wanted.ask_count ||
           accepted(kube_pod_request_read_annotations(&wanted, pod, err) == 0, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static struct config *config;
    config = config ? config : config_parse("", NULL);
    struct error err = {0};
    AUTO_FREE char *text = fuzz_string(bytes, length);
    try_node(text, &err);

    struct kube_ask asks[] = {{"a", KUBE_STAGE_INIT, .cards = 1, .memory_mib = 6000},
                              {"b", KUBE_STAGE_MAIN, .cards = 2, .cores = 30}};
    try_assignment(text, &(struct kube_pod_request){.asks = asks, .ask_count = ARRAY_LEN(asks)},
                   &err);

    AUTO_JSON json_t *pod = json_loads(text, JSON_ALLOW_NUL, NULL);
    if (!pod)
        return 0;
    try_quota(pod, &config->kubernetes, &err);
    bool servable = try_pod(pod, &config->kubernetes, &err);
    AUTO_JSON json_t *review = json_pack("{s{sO}}", "request", "object", pod);
    AUTO_JSON json_t *answer = kube_webhook_mutate(review, &config->kubernetes);
    const json_t *allowed = kube_field(answer, "response", "allowed");
    CHECK(json_is_false(allowed) || (json_is_true(allowed) && servable));
    return 0;
}
