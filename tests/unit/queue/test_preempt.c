/* Which jobs a pass stops, on two hosts of four cards. */
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "queue/sched_pass.h"
#include "unit.h"

#define HOSTS 2
#define CARDS 4
#define JOBS_MOST 12
#define MINUTE_MS INT64_C(60000)
#define NOW_MINUTES 100

/* Jobs arrive in order, each at its minute, and are named by letter. */
struct scene {
    const char *name;
    struct arrival {
        int gpus, minute;
        bool preemptible;
        const char *host;
    } jobs[JOBS_MOST];
    const char *expected; /* each victim, and its displacer */
};

static bool start(struct queue_entry *entry, const struct grant *grant, void *context)
{
    (void)entry, (void)grant, (void)context;
    return true;
}

static int compare_displacements(const void *a, const void *b)
{
    return strcmp(((const struct displacement *)a)->victim->name,
                  ((const struct displacement *)b)->victim->name);
}

static void run_pass(struct queue *queue, struct node **nodes, int minute, struct text *result)
{
    AUTO_POOL struct pool *pool = pool_new();
    for (size_t i = 0; i < HOSTS; i++)
        pool_add_node(pool, nodes[i]);
    for (size_t i = 0; i < queue->running_count; i++)
        pool_charge(pool, &queue->running[i]->grant, queue->running[i]->name);
    size_t jobs = queue->running_count + queue->waiting_count;
    struct sched_pass pass = {queue, pool, .now_ms = minute * MINUTE_MS, .depth = JOBS_MOST,
                              .start = start};
    sched_pass_run(&pass);
    assert_int_equal(queue->running_count + queue->waiting_count, jobs);
    if (pass.displacement_count)
        qsort(pass.displacements, pass.displacement_count, sizeof *pass.displacements,
              compare_displacements);
    for (size_t i = 0; i < pass.displacement_count; i++) {
        text_separate(result, " ");
        text_addf(result, "%s<%s", pass.displacements[i].victim->name,
                  pass.displacements[i].displacer->name);
        pass.displacements[i].victim->stopping = true;
    }
    sched_pass_clear(&pass);
}

static void play(const struct scene *scene)
{
    struct node *nodes[HOSTS];
    for (int i = 0; i < HOSTS; i++) {
        nodes[i] = node_new(i ? "y" : "x", CARDS);
        for (int j = 0; j < CARDS; j++)
            snprintf(nodes[i]->gpus[j].uuid, GPU_UUID_SIZE, "GPU-%d-%d", i, j);
    }
    struct queue *queue = queue_new(3600);
    struct queue_entry entries[JOBS_MOST] = {0};
    struct request *requests[JOBS_MOST] = {0};
    AUTO_TEXT struct text result = {0};
    for (int i = 0; scene->jobs[i].gpus; i++) {
        const struct arrival *job = &scene->jobs[i];
        requests[i] = request_new();
        requests[i]->groups->gpus = job->gpus;
        if (job->host)
            strings_add(&requests[i]->groups->hosts, job->host);
        entries[i] = (struct queue_entry){.id = {i + 1, NO_INDEX},
                                          .name = {(char)('a' + i)},
                                          .account = queue_account(queue, 0, NULL),
                                          .request = requests[i],
                                          .preemptible = job->preemptible};
        queue_add(queue, &entries[i]);
        run_pass(queue, nodes, job->minute, &result);
    }
    run_pass(queue, nodes, NOW_MINUTES, &result); /* which must stop no more */
    if (!string_equal(text_get(&result), scene->expected))
        fail_msg("%s: '%s'", scene->name, text_get(&result));
    for (size_t i = 0; i < JOBS_MOST; i++) {
        grant_clear(&entries[i].grant);
        request_free(requests[i]);
    }
    queue_free(queue);
    for (size_t i = 0; i < HOSTS; i++)
        node_free(nodes[i]);
}

static void test_victims(void **state)
{
    (void)state;
    static const struct scene scenes[] = {
        {"one card costs a small old job less than a large young one",
         {{3, 0, false, "x"}, {1, 90, true, "x"}, {4, 94, true, "y"}, {1, 100, false, NULL}},
         "b<d"},
        {"four cards cost one large young job less than four small old ones",
         {{1, 90, true, "x"},
          {1, 90, true, "x"},
          {1, 90, true, "x"},
          {1, 90, true, "x"},
          {4, 94, true, "y"},
          {4, 100, false, NULL}},
         "e<f"},
        {"a young job on a host that cannot serve is spared",
         {{3, 0, false, "x"},
          {2, 10, true, "y"},
          {2, 20, true, "y"},
          {1, 99, true, "x"},
          {2, 100, false, NULL}},
         "c<e"},
        {"free cards count",
         {{4, 0, false, "x"}, {1, 1, true, "y"}, {1, 2, true, "y"}, {3, 9, false, NULL}},
         "c<d"},
        {"what one victim frees serves two jobs",
         {{4, 0, false, "x"},
          {2, 1, true, "y"},
          {2, 2, true, "y"},
          {1, 9, false, NULL},
          {1, 9, false, NULL}},
         "c<d"},
        {"a third job needs a second victim",
         {{4, 0, false, "x"},
          {2, 1, true, "y"},
          {2, 2, true, "y"},
          {1, 9, false, NULL},
          {1, 9, false, NULL},
          {1, 9, false, NULL}},
         "c<d b<f"},
        {"nothing is stopped in vain",
         {{1, 0, false, "x"}, {1, 0, false, "y"}, {3, 1, true, "x"}, {4, 2, false, NULL}},
         ""},
        {"a later job takes no reserved card by preempting",
         {{1, 0, false, "x"},
          {4, 0, false, "y"},
          {4, 1, false, "x"},
          {3, 2, true, "x"},
          {1, 3, false, NULL}},
         ""},
        {"a preemptible job stops none",
         {{4, 0, true, "x"}, {4, 0, true, "y"}, {1, 1, true, NULL}},
         ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(scenes); i++)
        play(&scenes[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_victims)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
