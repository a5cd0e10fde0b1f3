/* The engine against brute force. The referee here shares no code with it: it works the rules out
 * again from the nodes and from the grants that are live. */
#include "base/alloc.h"
#include "chance.h"
#include "unit.h"

#define CLUSTERS 400
#define JOBS_PER_CLUSTER 30
#define MAX_HOSTS 3
#define MAX_SEATS 16
#define MAX_TASKS 9

/* A card or a slice. */
struct seat {
    const struct gpu *gpu;
    const struct mig_slice *slice;
};

struct site {
    const struct node *node;
    struct seat seats[MAX_SEATS];
    int count;
};

/* One task's place: a host, and a bit for each of its seats. */
struct spot {
    const struct task_group *group;
    const struct site *site;
    unsigned seats;
};

struct referee {
    struct site sites[MAX_HOSTS];
    size_t site_count;
    struct grant live[JOBS_PER_CLUSTER];
    const struct request *request;
    struct spot spots[MAX_TASKS];
    size_t spot_count;
};

/* Moves *seat, which begins as NULL, to the spot's next. False after the last. */
static bool next_seat(const struct spot *spot, const struct seat **seat)
{
    int from = *seat ? (int)(*seat - spot->site->seats) + 1 : 0;
    if (spot->seats >> from == 0)
        return false;
    *seat = &spot->site->seats[from + __builtin_ctz(spot->seats >> from)];
    return true;
}

static const char *seat_uuid(const struct seat *seat)
{
    return seat->slice ? seat->slice->uuid : seat->gpu->uuid;
}

static int64_t seat_mib(const struct seat *seat)
{
    return seat->slice ? seat->slice->memory_mib : seat->gpu->memory_mib;
}

static bool same_memory(const struct seat *a, const struct seat *b)
{
    return a->gpu == b->gpu && (!a->slice || a->slice->gpu_instance == b->slice->gpu_instance);
}

static int64_t wanted_mib(const struct card_needs *cards, const struct seat *seat)
{
    int milli = cards->memory_milli ? cards->memory_milli : cards->compute_milli;
    return cards->share.mib ? cards->share.mib : seat_mib(seat) * milli / 1000;
}

static bool suits(const struct request *request, const struct spot *spot, const struct seat *seat)
{
    const struct card_needs *cards = &spot->group->cards;
    const struct gpu *gpu = seat->gpu;
    enum compute_mode mode = request->mode ? request->mode : gpu->compute_mode;
    bool shared = card_needs_share(cards) || request->max_tenants > 1;
    return gpu->health == HEALTH_HEALTHY && seat_mib(seat) >= cards->vram.mib &&
           (!cards->models.count || strstr(gpu->name, cards->models.items[0])) &&
           (!cards->vendor || gpu->vendor == VENDOR_NVIDIA) &&
           (!cards->mig_profile || seat->slice) && (!cards->constraint_count || gpu->index != 1) &&
           (mode == gpu->compute_mode || (spot->site->node->may_set_modes && !seat->slice)) &&
           mode != COMPUTE_MODE_PROHIBITED && (!shared || mode == COMPUTE_MODE_DEFAULT);
}

/* Sets *tenants to the number of jobs that it would join on a whole card. */
static bool has_room(const struct referee *referee, const struct spot *spot,
                     const struct seat *seat, int *tenants)
{
    const struct card_needs *cards = &spot->group->cards;
    int64_t memory_mib = wanted_mib(cards, seat);
    int compute_milli = cards->compute_milli, holders = 0, most = referee->request->max_tenants;
    for (const struct grant *job = referee->live; job < referee->live + JOBS_PER_CLUSTER; job++) {
        for (int i = 0; job->gpu_count && i < spot->site->count; i++) {
            const struct seat *other = &spot->site->seats[i];
            const struct grant_gpu *held = grant_find(job, seat_uuid(other));
            if (!held || !same_memory(seat, other))
                continue;
            holders++;
            memory_mib += held->whole ? seat_mib(seat) : held->share_mib;
            compute_milli += other == seat ? held->compute_milli : 0;
            most = held->whole && other == seat ? MIN(most, job->max_tenants) : 0;
        }
    }
    *tenants = card_needs_share(cards) ? 0 : holders;
    if (card_needs_share(cards))
        return memory_mib <= seat_mib(seat) && compute_milli <= 1000;
    return holders == 0 || holders < most;
}

static struct link link_of(const struct spot *spot, const struct seat *a, const struct seat *b)
{
    if (a->slice || b->slice)
        return (struct link){0};
    return node_link(spot->site->node, (size_t)a->gpu->index, (size_t)b->gpu->index);
}

static bool connected(const struct spot *spot)
{
    struct spot reached = *spot;
    reached.seats &= -reached.seats;
    for (int round = 0; round < spot->group->gpus; round++) {
        for (const struct seat *a = NULL; next_seat(&reached, &a);) {
            for (const struct seat *b = NULL; next_seat(spot, &b);)
                reached.seats |= (unsigned)(link_of(spot, a, b).nvlinks > 0)
                                 << (b - spot->site->seats);
        }
    }
    return reached.seats == spot->seats;
}

/* The rules between two tasks of a job, or between the cards of one. */
static bool agree(const struct spot *a, const struct spot *b)
{
    bool same_host = a->site == b->site, same_group = a->group == b->group;
    if (a != b && same_host && a->group->arrangement == TASKS_ON_DISTINCT_HOSTS &&
        b->group->arrangement == TASKS_ON_DISTINCT_HOSTS)
        return false;
    if (same_group && !same_host && a->group->arrangement == TASKS_ON_ONE_HOST)
        return false;
    for (const struct seat *x = NULL; next_seat(a, &x);) {
        for (const struct seat *y = NULL; next_seat(b, &y);) {
            bool alike = string_equal(x->gpu->name, y->gpu->name) && !x->slice == !y->slice;
            if ((same_memory(x, y) && (a != b || x != y)) ||
                (same_host && (x->gpu->vendor != y->gpu->vendor || !x->slice != !y->slice)) ||
                (same_group && a->group->cards.same_model && !alike))
                return false;
        }
    }
    return true;
}

/* Whether task `last` may be where it is, given the live jobs and the tasks before it. */
static bool lawful(const struct referee *referee, size_t last)
{
    const struct spot *spot = &referee->spots[last];
    const struct node *node = spot->site->node;
    if (__builtin_popcount(spot->seats) != spot->group->gpus ||
        (spot->group->hosts.count && !strings_contain(&spot->group->hosts, node->name)))
        return false;
    int64_t cpu_milli = 0, ram_mib = 0;
    for (const struct spot *other = referee->spots; other <= spot; other++) {
        if (!agree(spot, other))
            return false;
        cpu_milli += other->site == spot->site ? other->group->cpu_milli : 0;
        ram_mib += other->site == spot->site ? other->group->ram_mib : 0;
    }
    for (const struct seat *seat = NULL; next_seat(spot, &seat);) {
        if (!suits(referee->request, spot, seat) || !has_room(referee, spot, seat, &(int){0}))
            return false;
    }
    for (const struct grant *job = referee->live; job < referee->live + JOBS_PER_CLUSTER; job++) {
        for (size_t i = 0; i < job->task_count; i++) {
            bool here = string_equal(job->tasks[i].host, node->name);
            cpu_milli += here ? job->tasks[i].cpu_milli : 0;
            ram_mib += here ? job->tasks[i].ram_mib : 0;
        }
    }
    return cpu_milli <= node->cpu_milli && ram_mib <= node->ram_mib &&
           (!spot->group->cards.nvlink || connected(spot));
}

/* Moves the spot on to its next host and seats. It begins with no site. */
static bool advance(const struct referee *referee, struct spot *spot)
{
    if (spot->site && ++spot->seats < 1U << spot->site->count)
        return true;
    spot->site = spot->site ? spot->site + 1 : referee->sites;
    spot->seats = 0;
    return spot->site < referee->sites + referee->site_count;
}

static bool feasible(struct referee *referee, size_t task)
{
    if (task == referee->spot_count)
        return true;
    /* A group's tasks are alike, so each starts from the place of the one before. */
    struct spot *spot = &referee->spots[task];
    if (task > 0 && spot[-1].group == spot->group) {
        *spot = spot[-1];
    } else {
        spot->site = referee->sites;
        spot->seats = 0;
    }
    do {
        if (lawful(referee, task) && feasible(referee, task + 1))
            return true;
    } while (advance(referee, spot));
    return false;
}

/* Greater is better: fewest tenants, fewest slices, then NVLinks, lanes, PCIe and NUMA. */
static int64_t merit(const struct referee *referee, const struct spot *spot)
{
    int64_t points[6] = {0}, total = 0;
    for (const struct seat *a = NULL; next_seat(spot, &a);) {
        int tenants = 0;
        has_room(referee, spot, a, &tenants);
        points[0] -= tenants;
        points[1] -= a->slice && spot->group->gpus > 1;
        for (const struct seat *b = NULL; next_seat(spot, &b);) {
            if (b >= a || a->slice || b->slice)
                continue;
            points[2] += link_of(spot, a, b).nvlinks > 0;
            points[3] += link_of(spot, a, b).nvlinks;
            points[4] += link_of(spot, a, b).pcie;
            points[5] += a->gpu->numa_node != UNKNOWN && a->gpu->numa_node == b->gpu->numa_node;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(points); i++)
        total = total * 1000 + points[i];
    return total;
}

static bool is_best_linked(struct referee *referee)
{
    int64_t granted = merit(referee, referee->spots);
    for (referee->spots->site = NULL; advance(referee, referee->spots);) {
        if (lawful(referee, 0) && merit(referee, referee->spots) > granted)
            return false;
    }
    return true;
}

static void read_card(struct spot *spot, const struct grant_gpu *gpu)
{
    const struct card_needs *cards = &spot->group->cards;
    assert_int_equal(gpu->whole, !card_needs_share(cards));
    for (int i = 0; i < spot->site->count; i++) {
        if (!string_equal(seat_uuid(&spot->site->seats[i]), gpu->uuid))
            continue;
        spot->seats |= 1U << i;
        assert_true(gpu->whole || (gpu->share_mib == wanted_mib(cards, &spot->site->seats[i]) &&
                                   gpu->compute_milli == cards->compute_milli));
    }
}

static void read_grant(struct referee *referee, const struct grant *grant)
{
    assert_int_equal(grant->task_count, referee->spot_count);
    assert_int_equal(grant->gpu_count, request_gpus(referee->request));
    for (size_t i = 0; i < referee->spot_count; i++) {
        struct spot *spot = &referee->spots[i];
        assert_ptr_equal(spot->group, &referee->request->groups[grant->tasks[i].group]);
        assert_int_equal(grant->tasks[i].cpu_milli, spot->group->cpu_milli);
        assert_int_equal(grant->tasks[i].ram_mib, spot->group->ram_mib);
        spot->site = &referee->sites[grant->tasks[i].host[0] - 'a'];
        spot->seats = 0;
        for (size_t j = 0; j < grant->gpu_count; j++) {
            if (grant->gpus[j].task == (int)i)
                read_card(spot, &grant->gpus[j]);
        }
    }
}

static void add_site(struct referee *referee, const struct node *node)
{
    struct site *site = &referee->sites[referee->site_count++];
    site->node = node;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        for (size_t i = 0; i < MAX(gpu->slice_count, 1); i++)
            site->seats[site->count++] = (struct seat){gpu, gpu->slices ? &gpu->slices[i] : NULL};
    }
}

/* Gives the rule that the engine broke with this job, or NULL. */
static const char *judge(struct referee *referee, struct rig *rig, const struct request *request)
{
    referee->request = request;
    referee->spot_count = 0;
    for (size_t i = 0; i < request->group_count; i++) {
        for (int task = 0; task < request->groups[i].count; task++)
            referee->spots[referee->spot_count++].group = &request->groups[i];
    }
    const char *answer = rig_submit(rig, request);
    if (rig->grant.task_count == 0) {
        if (feasible(referee, 0))
            return "it refused what fits";
        struct referee empty = *referee;
        memset(empty.live, 0, sizeof empty.live);
        return feasible(&empty, 0) == string_starts(answer, "wait") ? NULL : "wait and never mixed";
    }
    read_grant(referee, &rig->grant);
    for (size_t i = 0; i < referee->spot_count; i++) {
        if (!lawful(referee, i))
            return "it granted what does not fit";
    }
    return referee->spot_count > 1 || is_best_linked(referee) ? NULL : "a better set was free";
}

/* Gives the number of jobs that were placed. */
static size_t play_cluster(uint64_t seed, bool one_task)
{
    struct rng rng = {seed};
    AUTO_RIG struct rig rig = {0};
    AUTO_FREE struct referee *referee = xcalloc(1, sizeof *referee);
    do {
        chance_node(&rig, &rng, one_task ? 7 : 4);
        add_site(referee, rig.nodes[rig.node_count - 1]);
    } while (rig.node_count < MAX_HOSTS && roll(&rng, 3) > 0);
    for (int job = 0; job < JOBS_PER_CLUSTER; job++) {
        AUTO_REQUEST struct request *request = chance_request(&rng, one_task);
        const char *broken = judge(referee, &rig, request);
        if (broken)
            fail_msg("seed %d, job %d: %s: %s", (int)seed, job, broken, text_get(&rig.answer));
        if (rig.grant.task_count)
            grant_copy(&referee->live[rig.holders.count - 1], &rig.grant);
        if (rig.holders.count && roll(&rng, 2)) {
            size_t leaver = rng_below(&rng, rig.holders.count);
            pool_release(rig.pool, &referee->live[leaver], rig.holders.items[leaver]);
            grant_clear(&referee->live[leaver]);
        }
    }
    for (size_t i = 0; i < JOBS_PER_CLUSTER; i++)
        grant_clear(&referee->live[i]);
    return rig.holders.count;
}

static void play_clusters(bool one_task)
{
    size_t placed = 0, jobs = CLUSTERS * JOBS_PER_CLUSTER;
    for (uint64_t seed = 1; seed <= CLUSTERS; seed++)
        placed += play_cluster(seed, one_task);
    /* Both outcomes must be common, or the referee has had little to judge. */
    assert_in_range(placed, jobs / 20, jobs - jobs / 20);
}

static void test_single_tasks(void **state)
{
    (void)state;
    play_clusters(true);
}

static void test_groups_of_tasks(void **state)
{
    (void)state;
    play_clusters(false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_single_tasks),
        cmocka_unit_test(test_groups_of_tasks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
