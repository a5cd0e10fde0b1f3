#include "replay/baselines.h"

#include "base/alloc.h"

/* Kubernetes scores are whole numbers up to this, and the published results depend on the ties. */
#define MAX_SCORE 100

#define BESTFIT_LARGEST_CPU_MILLI 128000.0
#define BESTFIT_LARGEST_GPU_MILLI 8000.0

#define FGD_TYPICAL_PERCENT 95

static double random_cost(void *context, const struct choice *choice)
{
    (void)choice;
    return rng_fraction(context);
}

struct scorer scorer_random(struct rng *rng)
{
    return (struct scorer){.cost = random_cost, .context = rng, .edition = SCORER_FICKLE};
}

static double bestfit_cost(void *context, const struct choice *choice)
{
    (void)context;
    const struct host *host = choice->host;
    int gpu_milli = 0, card_milli = 0;
    for (size_t i = 0; i < host->unit_count; i++)
        gpu_milli += host->units[i].free_compute_milli;
    for (int i = 0; i < choice->group->gpus; i++) {
        gpu_milli -= choice->cards[i].take.compute_milli;
        card_milli = choice->cards[i].unit->free_compute_milli;
    }
    double left =
        (double)(host->free_cpu_milli - choice->group->cpu_milli) / BESTFIT_LARGEST_CPU_MILLI +
        gpu_milli / BESTFIT_LARGEST_GPU_MILLI;
    return -floor(MAX_SCORE * (1 - left / 2)) + card_milli / (WHOLE_MILLI + 1.0);
}

struct scorer scorer_bestfit(void)
{
    return (struct scorer){.cost = bestfit_cost};
}

/* A pod shape as FGD sees it, without RAM. */
struct typical {
    int64_t cpu_milli, share_mib;
    int gpus, milli;
    const struct card_needs *cards;
    double weight;
    bool *suits; /* by kind */
};

/* What a node has free. A trace's node has cards of one kind. */
struct leftovers {
    int64_t cpu_milli;
    size_t count;
    int kind;
    int milli[NODE_MAX_GPUS];
    int64_t memory_mib[NODE_MAX_GPUS];
};

struct fgd {
    struct typical *typicals;
    size_t count;
    struct {
        uint64_t revision;
        double fragmentation;
    } * known; /* by index in the pool */
};

static int commonest_first(const void *left, const void *right)
{
    const struct typical *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    if (a->cpu_milli != b->cpu_milli)
        return a->cpu_milli > b->cpu_milli ? -1 : 1;
    return b->milli * b->gpus - a->milli * a->gpus;
}

static void count_shapes(struct fgd *fgd, const struct trace *trace)
{
    struct map seen = {0};
    fgd->typicals = xcalloc(trace->shape_count, sizeof *fgd->typicals);
    for (size_t i = 0; i < trace->shape_count; i++) {
        const struct trace_shape *shape = trace->shapes[i];
        const struct task_group *group = shape->request->groups;
        AUTO_FREE char *key = trace_shape_key(shape, false);
        struct typical *typical = map_get(&seen, key);
        if (!typical) {
            typical = &fgd->typicals[fgd->count++];
            *typical = (struct typical){
                .cpu_milli = group->cpu_milli,
                .share_mib = group->cards.share.mib,
                .gpus = group->gpus,
                .milli = group->gpus ? (int)(shape->demand_milli / group->gpus) : 0,
                .cards = &group->cards,
            };
            map_put(&seen, key, typical);
        }
        typical->weight += (double)shape->pod_count;
    }
    map_clear(&seen, NULL);
}

struct fgd *fgd_new(const struct trace *trace, const struct pool *pool)
{
    struct fgd *fgd = xcalloc(1, sizeof *fgd);
    fgd->known = xcalloc(pool->host_count, sizeof *fgd->known);
    count_shapes(fgd, trace);
    qsort(fgd->typicals, fgd->count, sizeof *fgd->typicals, commonest_first);
    double covered = 0;
    for (fgd->count = 0; covered * 100 < FGD_TYPICAL_PERCENT * (double)trace->pod_count;)
        covered += fgd->typicals[fgd->count++].weight;
    for (struct typical *it = fgd->typicals; it < fgd->typicals + fgd->count; it++) {
        it->weight /= covered;
        it->suits = xcalloc(pool->kind_count, sizeof *it->suits);
        for (size_t i = 0; i < pool->kind_count; i++)
            it->suits[i] = fit_kind(it->cards, &pool->kinds[i]) == OBSTACLE_NONE;
    }
    return fgd;
}

void fgd_free(struct fgd *fgd)
{
    if (!fgd)
        return;
    for (size_t i = 0; i < fgd->count; i++)
        free(fgd->typicals[i].suits);
    free(fgd->typicals);
    free(fgd->known);
    free(fgd);
}

/* The free thousandths of a GPU that a typical pod, drawn at random, could not use. */
static double fragmentation(const struct fgd *fgd, const struct leftovers *node)
{
    double unusable = 0;
    for (size_t i = 0; i < node->count; i++)
        unusable += node->milli[i];
    for (const struct typical *it = fgd->typicals; it < fgd->typicals + fgd->count; it++) {
        if (it->gpus == 0 || it->cpu_milli > node->cpu_milli || !it->suits[node->kind])
            continue;
        int cards = 0, usable = 0;
        for (size_t i = 0; i < node->count; i++) {
            bool fits = node->milli[i] >= it->milli && node->memory_mib[i] >= it->share_mib;
            cards += fits;
            usable += fits ? node->milli[i] : 0;
        }
        if (cards >= it->gpus)
            unusable -= it->weight * usable;
    }
    return unusable;
}

static double fgd_cost(void *context, const struct choice *choice)
{
    struct fgd *fgd = context;
    const struct host *host = choice->host;
    struct leftovers node;
    node.cpu_milli = host->free_cpu_milli;
    node.count = host->unit_count;
    node.kind = node.count ? host->units[0].kind : 0;
    for (size_t i = 0; i < node.count; i++) {
        node.milli[i] = host->units[i].free_compute_milli;
        node.memory_mib[i] = host->units[i].free_mib;
    }
    if (fgd->known[host->place].revision != host->revision) {
        fgd->known[host->place].revision = host->revision;
        fgd->known[host->place].fragmentation = fragmentation(fgd, &node);
    }

    node.cpu_milli -= choice->group->cpu_milli;
    for (int i = 0; i < choice->group->gpus; i++) {
        const struct candidate *card = &choice->cards[i];
        node.milli[card->unit - host->units] -= card->take.compute_milli;
        node.memory_mib[card->unit - host->units] -= card->take.memory_mib;
    }
    double decrease = fgd->known[host->place].fragmentation - fragmentation(fgd, &node);
    return -floor(MAX_SCORE / (1 + exp(-decrease / WHOLE_MILLI)));
}

struct scorer scorer_fgd(struct fgd *fgd)
{
    return (struct scorer){.cost = fgd_cost, .context = fgd};
}
