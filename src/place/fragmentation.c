#include "place/fragmentation.h"

#include "base/alloc.h"
#include "place/weights.h"

/* The first share into a gap is tried exactly, and those after it on a grid. These are its steps in
 * thousandths, by whether it is thorough and whether compute is a second dimension. */
static const int grid_steps[2][2] = {{20, 100}, {1, 20}};

#define MEMO_SLOTS 1024

/* A portion, on cards of one size. */
struct piece {
    int memory_milli, compute_milli;
    float weight;         /* how often it comes */
    float claims;         /* competing gaps' claims, per past request of this size */
    float chance;         /* its weight, less for those claims */
    struct prospect gain; /* of the piece itself */
};

struct memo {
    int key; /* 0 if empty */
    struct prospect prospect;
};

struct fragmentation {
    struct piece pieces[WORKLOAD_MAX_PORTIONS];
    size_t piece_count;
    float share_weight;
    struct piece whole;
    bool compute_binds; /* if not, memory always runs out first and compute is left out */
    float memory_worth, compute_worth; /* of a thousandth */
    float next_fraction;               /* the weight of the very next request in a fill */
    float choosiness;                  /* one over the waste that halves a share's chance */
    int step_milli, columns;
    struct memo exact[MEMO_SLOTS];
    struct memo grid[];
};

static float worth_of(const struct fragmentation *gaps, int memory_milli, int compute_milli)
{
    return gaps->memory_worth * (float)memory_milli + gaps->compute_worth * (float)compute_milli;
}

/* The most that a gap could come to. */
static float size_of(const struct fragmentation *gaps, int memory_milli, int compute_milli)
{
    return worth_of(gaps, memory_milli, gaps->compute_binds ? compute_milli : memory_milli);
}

static int memory_milli_of(const struct portion *portion, int64_t size_mib)
{
    if (!portion->share_mib)
        return portion->memory_milli;
    if (size_mib == UNKNOWN || portion->share_mib > size_mib)
        return UNKNOWN;
    return (int)MAX(portion->share_mib * WHOLE_MILLI / size_mib, 1);
}

static void add_piece(struct fragmentation *gaps, const struct portion *portion, int memory_milli)
{
    /* Shares smaller than the grid's step come in bundles, so that each moves along it. */
    int compute_milli = gaps->compute_binds ? portion->compute_milli : 0;
    int larger = MAX(MAX(memory_milli, compute_milli), 1);
    int bundle = (gaps->step_milli + larger - 1) / larger;
    struct piece *piece = &gaps->pieces[gaps->piece_count++];
    *piece = (struct piece){
        .memory_milli = memory_milli * bundle,
        .compute_milli = compute_milli * bundle,
        .weight = (float)(portion->cards / bundle),
        .gain = {worth_of(gaps, memory_milli * bundle, portion->compute_milli * bundle),
                 (float)(portion->cpu_milli * bundle), (float)(portion->ram_mib * bundle)},
    };
    gaps->share_weight += piece->weight;
}

struct fragmentation *fragmentation_new(const struct workload *workload, int64_t size_mib,
                                        double relative_size, bool thorough)
{
    bool compute_binds = false;
    double cards = 0, with_compute = 0;
    const struct portion *end = workload->shares + workload->share_count;
    for (const struct portion *share = workload->shares; share < end; share++) {
        int memory_milli = memory_milli_of(share, size_mib);
        compute_binds |= memory_milli != UNKNOWN && share->compute_milli > memory_milli;
        cards += share->cards;
        with_compute += share->compute_milli ? share->cards : 0;
    }
    int step_milli = grid_steps[thorough][compute_binds], columns = WHOLE_MILLI / step_milli + 1;
    size_t cells = (size_t)columns * (size_t)(compute_binds ? columns : 1);
    struct fragmentation *gaps = xcalloc(1, sizeof *gaps + cells * sizeof *gaps->grid);
    gaps->compute_binds = compute_binds;
    gaps->step_milli = step_milli;
    gaps->columns = columns;
    /* Compute is worth as much as memory, so far as shares ask for it at all. */
    double compute_fraction = cards > 0 ? with_compute / cards / 2 : 0;
    gaps->compute_worth = (float)(compute_fraction / WHOLE_MILLI);
    gaps->memory_worth = (float)((1 - compute_fraction) * relative_size / WHOLE_MILLI);
    for (const struct portion *share = workload->shares; share < end; share++) {
        int memory_milli = memory_milli_of(share, size_mib);
        if (memory_milli != UNKNOWN)
            add_piece(gaps, share, memory_milli);
    }
    gaps->whole.chance = (float)workload->whole.cards;
    gaps->whole.gain =
        (struct prospect){worth_of(gaps, WHOLE_MILLI, WHOLE_MILLI),
                          (float)workload->whole.cpu_milli, (float)workload->whole.ram_mib};
    return gaps;
}

void fragmentation_free(struct fragmentation *gaps)
{
    free(gaps);
}

static bool piece_fits(const struct piece *piece, int memory_milli, int compute_milli)
{
    return piece->memory_milli <= memory_milli && piece->compute_milli <= MAX(compute_milli, 0);
}

static float fitting_weight(const struct fragmentation *gaps, int memory_milli, int compute_milli)
{
    float weight = 0;
    for (const struct piece *it = gaps->pieces; it < gaps->pieces + gaps->piece_count; it++)
        weight += piece_fits(it, memory_milli, compute_milli) ? it->weight : 0;
    return weight;
}

/* A gap claims one share, divided among the pieces that fit it by their weights. */
void fragmentation_add_rival(struct fragmentation *gaps, int memory_milli, int compute_milli)
{
    struct piece *end = gaps->pieces + gaps->piece_count;
    float fitting = fitting_weight(gaps, memory_milli, compute_milli);
    for (struct piece *it = gaps->pieces; fitting > 0 && it < end; it++)
        it->claims += piece_fits(it, memory_milli, compute_milli) ? 1 / fitting : 0;
}

void fragmentation_settle(struct fragmentation *gaps, double future, double churn)
{
    gaps->next_fraction = (float)(churn * WEIGHT_CHURN_NEXT);
    gaps->choosiness = (float)((1 - churn) / WEIGHT_TOLERATED_WASTE / gaps->whole.gain.fill);
    for (struct piece *it = gaps->pieces; it < gaps->pieces + gaps->piece_count; it++)
        it->chance = (float)(it->weight / (1 + WEIGHT_RIVALRY * it->claims / future));
}

static struct prospect on_grid(struct fragmentation *gaps, int memory_milli, int compute_milli);

/* The mean, over the shares that fit, of the share and of what follows it in what is left. `other`
 * is one more thing that may happen instead, after which nothing follows. */
static struct prospect expect(struct fragmentation *gaps, int memory_milli, int compute_milli,
                              const struct piece *other)
{
    float size = size_of(gaps, memory_milli, compute_milli), total = other->chance;
    struct prospect sum = {total * other->gain.fill, total * other->gain.cpu_milli,
                           total * other->gain.ram_mib};
    for (const struct piece *it = gaps->pieces; it < gaps->pieces + gaps->piece_count; it++) {
        if (!piece_fits(it, memory_milli, compute_milli))
            continue;
        struct prospect rest =
            on_grid(gaps, memory_milli - it->memory_milli, compute_milli - it->compute_milli);
        float waste = (size - it->gain.fill - rest.fill) * gaps->choosiness;
        float chance = it->chance / (1 + waste * waste);
        total += chance;
        sum.fill += chance * (it->gain.fill + rest.fill);
        sum.cpu_milli += chance * (it->gain.cpu_milli + rest.cpu_milli);
        sum.ram_mib += chance * (it->gain.ram_mib + rest.ram_mib);
    }
    if (total <= 0)
        return (struct prospect){0};
    return (struct prospect){MIN(sum.fill / total, size), sum.cpu_milli / total,
                             sum.ram_mib / total};
}

static struct prospect expect_shares(struct fragmentation *gaps, int memory_milli,
                                     int compute_milli)
{
    const struct piece nothing = {.chance = (float)WEIGHT_NO_MORE_SHARES * gaps->share_weight};
    return expect(gaps, memory_milli, compute_milli, &nothing);
}

static struct prospect on_grid(struct fragmentation *gaps, int memory_milli, int compute_milli)
{
    int step = gaps->step_milli;
    int column = (memory_milli + step / 2) / step, row = (compute_milli + step / 2) / step;
    struct memo *memo = &gaps->grid[row * gaps->columns + column];
    if (!memo->key) {
        memo->prospect = expect_shares(gaps, column * step, row * step);
        memo->key = 1;
    }
    return memo->prospect;
}

/* The chance that the next request for a card fits the gap. */
static float next_fits(const struct fragmentation *gaps, int memory_milli, int compute_milli)
{
    float fitting = fitting_weight(gaps, memory_milli, compute_milli);
    return fitting > 0 ? fitting / (gaps->share_weight + gaps->whole.chance) : 0;
}

struct prospect fragmentation_started(struct fragmentation *gaps, int memory_milli,
                                      int compute_milli)
{
    compute_milli = gaps->compute_binds ? MAX(compute_milli, 0) : 0;
    int key = 1 + memory_milli + compute_milli * (WHOLE_MILLI + 1);
    struct memo *memo = &gaps->exact[(unsigned)key % MEMO_SLOTS];
    if (memo->key != key) {
        struct prospect prospect = expect_shares(gaps, memory_milli, compute_milli);
        float size = size_of(gaps, memory_milli, compute_milli);
        float next = size * next_fits(gaps, memory_milli, compute_milli);
        float tight = size * size / gaps->whole.gain.fill;
        prospect.fill += gaps->next_fraction * (next - prospect.fill) +
                         (float)WEIGHT_TIGHT_FIT * (tight - prospect.fill);
        *memo = (struct memo){key, prospect};
    }
    return memo->prospect;
}

struct prospect fragmentation_idle(struct fragmentation *gaps)
{
    struct prospect prospect =
        expect(gaps, WHOLE_MILLI, gaps->compute_binds ? WHOLE_MILLI : 0, &gaps->whole);
    prospect.fill = gaps->whole.gain.fill;
    return prospect;
}
