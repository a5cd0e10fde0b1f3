#include "unit.h"

#include "base/alloc.h"
#include "config/config.h"
#include "kube/common/quantity.h"
#include "kube/scheduler/fit.h"
#include "kube/scheduler/preempt.h"
#include "kube/share/topology.h"
#include "kube/share/volcano.h"

#define CARD(uuid, name) uuid ",3,10000,NVIDIA-" name ",true,hami-core:"
#define TWO_CARDS CARD("GPU-a", "NVIDIA A10") CARD("GPU-b", "NVIDIA A100")

/* Rows write JSON with single quotes, and the resources by their initials. */
#define BOX(limits) "{'name':'c','resources':{'limits':{" limits "}}}"
#define SIDECAR(limits) "{'restartPolicy':'Always','resources':{'limits':{" limits "}}}"
#define N(value) "'volcano.sh/vgpu-number':'" #value "'"
#define M(value) "'volcano.sh/vgpu-memory':'" #value "'"
#define P(value) "'volcano.sh/vgpu-memory-percentage':'" #value "'"
#define C(value) "'volcano.sh/vgpu-cores':'" #value "'"

static struct config *config;

static json_t *pod_of(const char *containers, const char *init, const char *annotations)
{
    AUTO_FREE char *text = xasprintf(
        "{'metadata':{'annotations':{%s}},'spec':{'containers':[%s],'initContainers':[%s]}}",
        annotations ? annotations : "", containers, init ? init : "");
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    json_t *pod = json_loads(text, 0, NULL);
    assert_non_null(pod);
    return pod;
}

static struct kube_node_info *see_node(struct kube_cache *cache, const char *report,
                                       int64_t sent_ms, struct kube_moment now)
{
    AUTO_FREE char *heartbeat = kube_heartbeat_text((struct kube_heartbeat){sent_ms, 1000});
    AUTO_JSON json_t *node = json_pack("{s{ss s{ss ss}}}", "metadata", "name", "n", "annotations",
                                       KUBE_REGISTER_KEY, report, KUBE_HEARTBEAT_KEY, heartbeat);
    kube_cache_see_node(cache, node, false, now);
    return map_get(&cache->nodes_by_name, "n");
}

static struct kube_pod_info *charge(struct kube_cache *cache, const char *uid,
                                    struct kube_load load)
{
    struct kube_loads loads = {0};
    kube_load_add(kube_loads_at(&loads, load.uuid), &load);
    return kube_cache_charge(cache, map_get(&cache->nodes_by_name, "n"), uid, uid, loads);
}

/* The pod's grant, or why it has none. */
static char *outcome_of(const json_t *pod, struct kube_node_info *info)
{
    AUTO_POD_REQUEST struct kube_pod_request wanted = {.policy = POLICY_BINPACK};
    struct error err = {0};
    if (kube_pod_request_read(&wanted, pod, &config->kubernetes.names, &err) < 0 ||
        kube_pod_request_read_annotations(&wanted, pod, &err) < 0)
        return xstrdup(err.text);
    AUTO_TRIAL struct kube_trial trial = kube_trial_make(&wanted, NULL);
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0}, again = {0};
    AUTO_TEXT struct text reason = {0};
    bool fits = kube_fit(&trial, info, &assignment, &reason);
    assert_int_equal(kube_fits(&trial, info), fits);
    if (!fits)
        return text_take(&reason);
    char *text = kube_assignment_text(&assignment, &wanted);
    assert_int_equal(kube_assignment_parse(&again, text, &wanted, &err), 0);
    return text;
}

static void test_seating(void **state)
{
    (void)state;
    static const struct {
        const char *name, *containers, *init, *annotations;
        struct kube_load on_a, on_b;
        const char *outcome;
    } cases[] = {
        {"a count alone is all the memory", BOX(N(2)),
         .outcome = "GPU-a,NVIDIA,10000,0:GPU-b,NVIDIA,10000,0:"},
        {"the API server's 3k", BOX(M(3k) "," C(20)), .outcome = ",NVIDIA,3000,20:"},
        {"a percentage", BOX(P(25)), .outcome = ",NVIDIA,2500,0:"},
        {"bytes", BOX(M(4Gi)), .outcome = "plain number of MiB"},
        {"a fraction", BOX(N(500m)), .outcome = "plain number of cards"},
        {"both forms of memory", BOX(M(1) "," P(1)), .outcome = "not both"},
        {"both counts", BOX(N(1) ",'volcano.sh/gpu-number':'1'"), .outcome = "not both"},
        {"beside whole cards", BOX(M(1) ",'nvidia.com/gpu':'1'"), .outcome = "not both"},
        {"memory on no card", BOX(N(0) "," M(1)), .outcome = "need a card"},
        {"an unknown policy", BOX(M(1)), .annotations = "'gpulot/policy':'x'",
         .outcome = "not auto, binpack or spread"},
        {"a wish that we lack", BOX(M(1)), .annotations = "'volcano.sh/vgpu-mode':'mig'",
         .outcome = "not supported"},
        {"binpack", BOX(M(1)), .on_b = {"", 10, 0, 1}, .outcome = "GPU-b,"},
        {"spread", BOX(M(1)), .annotations = "'gpulot/policy':'spread'", .on_b = {"", 10, 0, 1},
         .outcome = "GPU-a,"},
        {"an A10 is not an A100", BOX(M(1)), .annotations = "'nvidia.com/use-gputype':'t4, a10'",
         .on_b = {"", 10, 0, 1}, .outcome = "GPU-a,"},
        {"a model to avoid", BOX(M(1)), .annotations = "'nvidia.com/nouse-gputype':'A10'",
         .on_a = {"", 10, 0, 1}, .outcome = "GPU-b,"},
        {"avoiding beats using", BOX(M(1)),
         .annotations = "'nvidia.com/use-gpuuuid':'GPU-a','volcano.sh/vgpu-nouse-gpuuuid':'GPU-a'",
         .outcome = "avoids its UUID"},
        {"no slot", BOX(M(1)), .on_a = {"", 3, 0, 3}, .outcome = "GPU-b,"},
        {"too few cores", BOX(M(1) "," C(50)), .on_a = {"", 1, 60, 1}, .outcome = "GPU-b,"},
        {"no limit, where all cores are taken", BOX(M(1)), .on_a = {"", 1, 100, 1},
         .outcome = "GPU-b,"},
        {"100 cores", BOX(M(1) "," C(100)), .on_a = {"", 1, 0, 1}, .on_b = {"", 1, 0, 1},
         .outcome = "need an unused card"},
        {"containers add up", BOX(M(6k)) "," BOX(M(6k)) "," BOX(M(6k)), .outcome = "4000 MiB"},
        {"spread would strand the last", BOX(M(5k)) "," BOX(M(5k)) "," BOX(M(9k)),
         .annotations = "'gpulot/policy':'spread'", .outcome = ",NVIDIA,9000,0:"},
        {"init containers take turns", BOX(M(9k)), BOX(M(8k)) "," BOX(M(7k)),
         .on_a = {"", 10000, 0, 1},
         .outcome = "GPU-b,NVIDIA,8000,0:;GPU-b,NVIDIA,7000,0:;GPU-b,NVIDIA,9000,0:"},
        {"a sidecar stays", BOX(M(1)), SIDECAR(M(3k)) "," BOX(M(8k)), .on_a = {"", 10000, 0, 1},
         .outcome = "7000 MiB"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct kube_cache *cache = kube_cache_new(&config->kubernetes);
        struct kube_node_info *info = see_node(cache, TWO_CARDS, 0, (struct kube_moment){0});
        struct kube_load on_a = cases[i].on_a, on_b = cases[i].on_b;
        STRING_COPY(on_a.uuid, "GPU-a");
        STRING_COPY(on_b.uuid, "GPU-b");
        charge(cache, "a", on_a);
        charge(cache, "b", on_b);
        AUTO_JSON json_t *pod = pod_of(cases[i].containers, cases[i].init, cases[i].annotations);
        AUTO_FREE char *outcome = outcome_of(pod, info);
        if (!strstr(outcome, cases[i].outcome))
            fail_msg("%s: %s", cases[i].name, outcome);
        kube_cache_free(cache);
    }
}

static void test_a_pod_takes_its_peak(void **state)
{
    (void)state;
    AUTO_JSON json_t *pod = pod_of(BOX(M(100) "," C(10)) "," BOX(M(200) "," C(10)),
                                   SIDECAR(M(5)) "," BOX(M(900)), NULL);
    AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    assert_int_equal(kube_pod_request_read(&wanted, pod, &config->kubernetes.names, NULL), 0);
    const char *text = "a,NVIDIA,5,0:;a,NVIDIA,900,0:;a,NVIDIA,100,10:;a,NVIDIA,200,10:;";
    assert_int_equal(kube_assignment_parse(&assignment, text, &wanted, NULL), 0);
    AUTO_LOADS struct kube_loads loads = kube_loads_of(&assignment, &wanted);
    assert_int_equal(loads.count, 1);
    assert_int_equal(loads.cards->memory_mib, 905);
    assert_int_equal(loads.cards->cores, 20);
    assert_int_equal(loads.cards->slots, 3);
}

static void test_nodes_that_are_skipped(void **state)
{
    (void)state;
    static const struct {
        const char *report, *reason;
    } cases[] = {
        {"", "shares no GPU"},
        {":::", "shares no GPU"},
        {"GPU-a,3,10000,NVIDIA-A10,true:", "malformed"},
        {"GPU-a,3,0,NVIDIA-A10,true,hami-core:", "malformed"},
        {"GPU-a,-1,10,NVIDIA-A10,true,hami-core:", "malformed"},
        {CARD("GPU-a", "A10") CARD("GPU-a", "A10"), "twice"},
        {"MLU-a,3,10000,MLU-370,true,hami-core:", "another vendor"},
    };
    struct kube_cache *cache = kube_cache_new(&config->kubernetes);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct kube_node_info *info =
            see_node(cache, cases[i].report, 0, (struct kube_moment){0});
        assert_contains(kube_node_info_obstacle(info, 0), cases[i].reason);
    }
    kube_cache_free(cache);
}

static void test_silence_is_timed_by_our_own_clock(void **state)
{
    (void)state;
    struct kube_cache *cache = kube_cache_new(&config->kubernetes);
    const struct kube_node_info *info =
        see_node(cache, TWO_CARDS, 0, (struct kube_moment){0, 60000});
    assert_contains(kube_node_info_obstacle(info, 0), "stopped reporting");
    see_node(cache, TWO_CARDS, 1000, (struct kube_moment){1000, 61000});
    see_node(cache, TWO_CARDS, 1000, (struct kube_moment){3000, 63000});
    assert_null(kube_node_info_obstacle(info, 3999));
    assert_contains(kube_node_info_obstacle(info, 4000), "stopped reporting");
    kube_cache_free(cache);
}

static void test_a_listing_forgets_only_what_it_should_have_shown(void **state)
{
    (void)state;
    struct kube_cache *cache = kube_cache_new(&config->kubernetes);
    const struct kube_node_info *info = see_node(cache, TWO_CARDS, 0, (struct kube_moment){0});
    charge(cache, "bound before", (struct kube_load){"GPU-a", 1, 0, 1})->bind_state = KUBE_BOUND;
    charge(cache, "reserved", (struct kube_load){"GPU-a", 20, 0, 1})->until_ms = 5;
    cache->pod_listing++;
    struct kube_pod_info *late =
        charge(cache, "bound since", (struct kube_load){"GPU-a", 300, 0, 1});
    late->bind_state = KUBE_BOUND;
    late->listing = cache->pod_listing;
    kube_cache_prune_pods(cache);
    kube_cache_expire(cache, 4);
    assert_int_equal(info->used->memory_mib, 320);
    kube_cache_expire(cache, 5);
    assert_int_equal(info->used->memory_mib, 300);

    /* A Node that is deleted and registers again still has its pods. */
    cache->node_listing++;
    kube_cache_prune_nodes(cache);
    assert_non_null(kube_node_info_obstacle(info, 0));
    assert_int_equal(see_node(cache, TWO_CARDS, 0, (struct kube_moment){0})->used->memory_mib, 300);
    kube_cache_free(cache);
}

static void test_quantities(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {{"0", 0},
                 {"3k", 3000},
                 {"3e3", 3000},
                 {"6Gi", INT64_C(6) << 30},
                 {"9E", INT64_C(9000000000000000000)},
                 {"8Ei", UNKNOWN},
                 {"500m", UNKNOWN},
                 {"-1", UNKNOWN},
                 {"Ki", UNKNOWN},
                 {"", UNKNOWN}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (kube_quantity_parse(cases[i].text, INT64_MAX) != cases[i].value)
            fail_msg("'%s'", cases[i].text);
    }
}

static void test_what_volcano_can_cover(void **state)
{
    (void)state;
    static const struct {
        const char *name, *containers, *init;
        bool covered;
    } cases[] = {
        {"less memory", BOX(M(2)), BOX(M(1)), true},
        {"more memory", BOX(M(1)), BOX(M(2)), false},
        {"by the second container", BOX(M(1)) "," BOX(M(2)), BOX(M(2)), true},
        {"by a whole card", BOX(N(1)), BOX(M(9k)), true},
        {"a smaller percentage", BOX(P(50)), BOX(P(50)), true},
        {"MiB by a percentage", BOX(P(50)), BOX(M(1)), false},
        {"a whole card by MiB", BOX(M(9k)), BOX(N(1)), false},
        {"more cards", BOX(M(2)), BOX(N(2) "," M(1)), false},
        {"more cores", BOX(M(2)), BOX(M(1) "," C(1)), false},
        {"no main container asks", BOX(""), BOX(M(1)), false},
        {"a sidecar", BOX(N(1)), SIDECAR(M(1)), false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_JSON json_t *pod = pod_of(cases[i].containers, cases[i].init, NULL);
        AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
        assert_int_equal(kube_pod_request_read(&wanted, pod, &config->kubernetes.names, NULL), 0);
        if ((kube_volcano_check(&wanted, NULL) == 0) != cases[i].covered)
            fail_msg("%s", cases[i].name);
    }
}

static void test_victims(void **state)
{
    (void)state;
    /* A pod is its name, card, MiB and priority. Those named in capitals are leaving. */
    static const struct {
        const char *name, *containers;
        struct {
            const char *name, *card;
            int64_t memory_mib, priority;
        } pods[4];
        const char *victims; /* NULL if there is no plan */
    } cases[] = {
        {"the lowest priority",
         BOX(M(9k)),
         {{"x", "GPU-a", 9000, 2}, {"y", "GPU-b", 9000, 1}},
         "y"},
        {"never an equal", BOX(M(9k)), {{"x", "GPU-a", 9000, 5}, {"y", "GPU-b", 9000, 6}}, NULL},
        {"only those on one card",
         BOX(M(9k)),
         {{"w", "GPU-a", 5000, 1},
          {"x", "GPU-a", 5000, 2},
          {"y", "GPU-b", 5000, 1},
          {"z", "GPU-b", 5000, 3}},
         "xw"},
        {"one large before two small",
         BOX(M(4k)),
         {{"w", "GPU-a", 2000, 1},
          {"x", "GPU-a", 2000, 1},
          {"y", "GPU-a", 6000, 1},
          {"z", "GPU-b", 9000, 9}},
         "y"},
        {"for a slot",
         BOX(M(1)),
         {{"w", "GPU-a", 1, 2},
          {"x", "GPU-a", 1, 1},
          {"y", "GPU-a", 1, 2},
          {"z", "GPU-b", 10000, 9}},
         "x"},
        {"one on each of two cards", BOX(N(2)), {{"x", "GPU-a", 1, 2}, {"y", "GPU-b", 1, 1}}, "xy"},
        {"none if one is leaving",
         BOX(M(9k)),
         {{"X", "GPU-a", 9000, 3}, {"y", "GPU-b", 9000, 1}},
         ""},
        {"none in vain", BOX(M(11k)), {{"x", "GPU-a", 1, 1}}, NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct kube_cache *cache = kube_cache_new(&config->kubernetes);
        struct kube_node_info *info = see_node(cache, TWO_CARDS, 0, (struct kube_moment){0});
        for (size_t j = 0; j < ARRAY_LEN(cases[i].pods) && cases[i].pods[j].name; j++) {
            struct kube_load load = {.memory_mib = cases[i].pods[j].memory_mib, .slots = 1};
            STRING_COPY(load.uuid, cases[i].pods[j].card);
            struct kube_pod_info *pod_info = charge(cache, cases[i].pods[j].name, load);
            LIST_REMOVE(pod_info, unseen);
            pod_info->bind_state = KUBE_SEEN;
            pod_info->preemptible = true;
            pod_info->priority = cases[i].pods[j].priority;
            pod_info->leaving = *pod_info->name < 'a';
        }
        AUTO_JSON json_t *pod = pod_of(cases[i].containers, NULL, NULL);
        AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
        assert_int_equal(kube_pod_request_read(&wanted, pod, &config->kubernetes.names, NULL), 0);
        AUTO_TRIAL struct kube_trial trial = kube_trial_make(&wanted, NULL);
        AUTO_PREEMPTION struct kube_preemption plan = {0};
        bool planned = kube_preempt(&trial, 5, &info, 1, 0, &plan);
        AUTO_TEXT struct text victims = {0};
        for (size_t j = 0; j < plan.victim_count; j++)
            text_add(&victims, plan.victims[j]->name);
        if (planned != (cases[i].victims != NULL) ||
            (planned && !string_equal(text_get(&victims), cases[i].victims)))
            fail_msg("%s: %s", cases[i].name, planned ? text_get(&victims) : "no plan");
        kube_cache_free(cache);
    }
}

static void test_links_follow_their_uuids(void **state)
{
    (void)state;
    struct node *all = node_new("all", 3), *shared = node_new("shared", 2);
    for (size_t i = 0; i < 3; i++)
        snprintf(all->gpus[i].uuid, GPU_UUID_SIZE, "GPU-%zu", i);
    all->gpus[2].numa_node = 1;
    node_set_link(all, 0, 2, (struct link){4, PCIE_SWITCH});
    STRING_COPY(shared->gpus[0].uuid, "GPU-2");
    STRING_COPY(shared->gpus[1].uuid, "GPU-0");
    AUTO_FREE char *text = kube_topology_text(all);
    kube_topology_apply(shared, text);
    assert_int_equal(node_link(shared, 0, 1).nvlinks, 4);
    assert_int_equal(node_link(shared, 1, 0).pcie, PCIE_SWITCH);
    assert_int_equal(shared->gpus[0].numa_node, 1);
    assert_int_equal(shared->gpus[1].numa_node, UNKNOWN);
    node_free(all);
    node_free(shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_seating),
        cmocka_unit_test(test_a_pod_takes_its_peak),
        cmocka_unit_test(test_quantities),
        cmocka_unit_test(test_what_volcano_can_cover),
        cmocka_unit_test(test_victims),
        cmocka_unit_test(test_links_follow_their_uuids),
        cmocka_unit_test(test_nodes_that_are_skipped),
        cmocka_unit_test(test_silence_is_timed_by_our_own_clock),
        cmocka_unit_test(test_a_listing_forgets_only_what_it_should_have_shown),
    };
    config = config_parse("", &(struct error){0});
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    config_free(config);
    return failed;
}
