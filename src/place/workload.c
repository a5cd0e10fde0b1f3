#include "place/workload.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"

#define HALF_LIFE_REQUESTS 8192

/* Gangs whose CPUs and RAM differ by no more than this fraction, in all, count as one. */
#define GANGS_ALIKE 0.15

/* The model knows no pool, so it weighs a share given in MiB against a card of this size. */
#define USUAL_CARD_MIB 40960.0

struct workload *workload_new(void)
{
    return xcalloc(1, sizeof(struct workload));
}

void workload_free(struct workload *workload)
{
    if (!workload)
        return;
    for (size_t i = 0; i < workload->niche_count; i++)
        card_needs_clear(&workload->niches[i].needs);
    free(workload);
}

static double portion_size(const struct portion *portion)
{
    return portion->share_mib ? MIN((double)portion->share_mib / USUAL_CARD_MIB, 1)
                              : (double)portion->memory_milli / WHOLE_MILLI;
}

static double portion_distance(const struct portion *a, const struct portion *b)
{
    /* A size and a percentage are never alike, since they differ on a card of another size. */
    if (!a->share_mib != !b->share_mib)
        return 2;
    return (double)llabs(a->share_mib - b->share_mib) / USUAL_CARD_MIB +
           (double)(abs(a->memory_milli - b->memory_milli) +
                    abs(a->compute_milli - b->compute_milli)) /
               WHOLE_MILLI;
}

static void portion_merge(struct portion *into, const struct portion *from)
{
    into->cards += from->cards;
    double fraction = from->cards / into->cards;
    into->cpu_milli += fraction * (from->cpu_milli - into->cpu_milli);
    into->ram_mib += fraction * (from->ram_mib - into->ram_mib);
}

/* Once the table is full, a new size counts as the nearest. A class keeps the size that most of its
 * requests have (Boyer and Moore's vote), since a mean would blur the sizes that fit exactly. */
static void observe_share(struct workload *workload, const struct portion *share)
{
    struct portion *nearest = workload->shares, *faded = NULL;
    double least = INFINITY;
    for (struct portion *it = workload->shares;
         least > 0 && it < workload->shares + workload->share_count; it++) {
        double distance = portion_distance(it, share);
        if (distance < least) {
            least = distance;
            nearest = it;
        }
        faded = it->cards < 1 ? it : faded;
    }
    if (least > 0 && (faded || workload->share_count < WORKLOAD_MAX_PORTIONS)) {
        *(faded ? faded : &workload->shares[workload->share_count++]) = *share;
        return;
    }
    portion_merge(nearest, share);
    nearest->lead += least > 0 ? -share->cards : share->cards;
    if (nearest->lead < 0) {
        nearest->lead = -nearest->lead;
        nearest->share_mib = share->share_mib;
        nearest->memory_milli = share->memory_milli;
        nearest->compute_milli = share->compute_milli;
    }
}

static double ratio_distance(int64_t a, int64_t b)
{
    return a == b ? 0 : (double)llabs(a - b) / (double)MAX(a, b);
}

static void observe_gang(struct workload *workload, const struct gang *gang)
{
    struct gang *nearest = NULL, *faintest = NULL;
    double least = INFINITY;
    for (struct gang *it = workload->gangs; it < workload->gangs + workload->gang_count; it++) {
        double distance = ratio_distance(it->cpu_milli, gang->cpu_milli) +
                          ratio_distance(it->ram_mib, gang->ram_mib);
        if (it->gpus == gang->gpus && distance < least) {
            least = distance;
            nearest = it;
        }
        if (!faintest || it->cards < faintest->cards)
            faintest = it;
    }
    if (least > GANGS_ALIKE && workload->gang_count < WORKLOAD_MAX_GANGS)
        workload->gangs[workload->gang_count++] = *gang;
    else if (nearest)
        nearest->cards += gang->cards;
    else if (faintest)
        *faintest = *gang;
}

static bool same_name(const char *a, const char *b)
{
    return a && b ? string_equal(a, b) : a == b;
}

static bool same_niche(const struct card_needs *a, const struct card_needs *b)
{
    if (a->vram.mib != b->vram.mib || a->vram.in_gib != b->vram.in_gib ||
        a->models.count != b->models.count || a->constraint_count != b->constraint_count ||
        !same_name(a->vendor, b->vendor) || !same_name(a->mig_profile, b->mig_profile))
        return false;
    for (size_t i = 0; i < a->models.count; i++) {
        if (!string_equal(a->models.items[i], b->models.items[i]))
            return false;
    }
    for (size_t i = 0; i < a->constraint_count; i++) {
        if (!string_equal(constraint_text(a->constraints[i]), constraint_text(b->constraints[i])))
            return false;
    }
    return true;
}

/* A share needs a card at least as large. Round up, so that varied sizes do not fill the table. */
static struct size least_card(const struct card_needs *cards)
{
    const int64_t step_mib = 4096;
    int64_t share_mib = (cards->share.mib + step_mib - 1) / step_mib * step_mib;
    return cards->share.mib > MAX(cards->vram.mib, step_mib) ? (struct size){share_mib, true}
                                                             : cards->vram;
}

static void observe_niche(struct workload *workload, const struct card_needs *cards, double demand)
{
    const struct card_needs needs = {
        .vram = least_card(cards),
        .models = cards->models,
        .mig_profile = cards->mig_profile,
        .vendor = cards->vendor,
        .constraints = cards->constraints,
        .constraint_count = cards->constraint_count,
    };
    if (same_niche(&needs, &(struct card_needs){0}))
        return;
    struct niche *slot = workload->niches;
    for (struct niche *it = workload->niches; it < workload->niches + workload->niche_count; it++) {
        if (same_niche(&it->needs, &needs)) {
            it->demand += demand;
            return;
        }
        slot = it->demand < slot->demand ? it : slot;
    }
    if (workload->niche_count < WORKLOAD_MAX_NICHES)
        slot = &workload->niches[workload->niche_count++];
    else
        card_needs_clear(&slot->needs);
    slot->demand = demand;
    card_needs_copy(&slot->needs, &needs);
}

/* There are eight classes to each doubling, from one CPU or one GiB up. */
static void observe_appetite(struct appetite *classes, int tasks, int64_t amount, double demand)
{
    size_t place = (size_t)(8 * log2(MAX((double)amount / 1000, 1)));
    struct appetite *appetite = &classes[MIN(place, WORKLOAD_APPETITES - 1)];
    appetite->tasks += tasks;
    appetite->amount += tasks * (double)amount;
    appetite->demand += demand;
}

static void observe_group(struct workload *workload, const struct task_group *group)
{
    const struct card_needs *cards = &group->cards;
    int milli =
        cards->memory_milli || cards->share.mib ? cards->memory_milli : cards->compute_milli;
    struct portion portion = {
        .cards = (double)group->count * group->gpus,
        .share_mib = cards->share.mib,
        .memory_milli = card_needs_share(cards) ? milli : WHOLE_MILLI,
        .compute_milli = cards->compute_milli,
        .cpu_milli = (double)group->cpu_milli / group->gpus,
        .ram_mib = (double)group->ram_mib / group->gpus,
    };
    double demand = portion.cards * portion_size(&portion);
    workload->demand += demand;
    workload->seen_demand += demand;
    if (portion.memory_milli == WHOLE_MILLI)
        portion_merge(&workload->whole, &portion);
    else
        observe_share(workload, &portion);
    if (portion.memory_milli == WHOLE_MILLI && group->gpus > 1)
        observe_gang(workload,
                     &(struct gang){portion.cards, group->gpus, group->cpu_milli, group->ram_mib});
    observe_niche(workload, cards, demand);
    observe_appetite(workload->cpu, group->count, group->cpu_milli, demand);
    observe_appetite(workload->ram, group->count, group->ram_mib, demand);
}

static void fade_appetite(struct appetite *appetite)
{
    *appetite = (struct appetite){appetite->tasks / 2, appetite->amount / 2, appetite->demand / 2};
}

static void fade(struct workload *workload)
{
    workload->demand /= 2;
    workload->whole.cards /= 2;
    for (size_t i = 0; i < WORKLOAD_APPETITES; i++) {
        fade_appetite(&workload->cpu[i]);
        fade_appetite(&workload->ram[i]);
    }
    for (size_t i = 0; i < workload->share_count; i++) {
        workload->shares[i].cards /= 2;
        workload->shares[i].lead /= 2;
    }
    for (size_t i = 0; i < workload->gang_count; i++)
        workload->gangs[i].cards /= 2;
    for (size_t i = 0; i < workload->niche_count; i++)
        workload->niches[i].demand /= 2;
}

void workload_observe(struct workload *workload, const struct request *request)
{
    if (++workload->seen % HALF_LIFE_REQUESTS == 0)
        fade(workload);
    for (size_t i = 0; i < request->group_count; i++) {
        if (request->groups[i].gpus > 0)
            observe_group(workload, &request->groups[i]);
    }
}
