#include "place/index.h"

#include "base/alloc.h"
#include "base/text.h"
#include "place/equivalence.h"
#include "place/host_candidate.h"

/* When either limit is reached every shape is forgotten, and the common ones soon return. */
#define MAX_SHAPES 2048
#define MAX_ENTRIES (1 << 20)

/* Few entries ever reach the top, so a heap that grows to this many times `kept` is cut back to its
 * `kept` best. That also removes stale entries, which otherwise leave only from the top. */
#define TRIM_AT_TIMES 4
#define HOSTS_PER_KEPT 128
#define LEAST_KEPT 16

/* A large pool outgrows the processor's cache, so hosts are fetched this far ahead. */
#define FETCH_AHEAD 4

#define SLOT_COUNT (2 * MAX_SHAPES)
#define NO_HOST UINT32_MAX

/* What the index reads of a host before it touches the host itself. */
struct host_summary {
    uint64_t changed_at;
    uint32_t newer, older; /* the hosts in the order of their last change */
    int32_t free_cpu_milli, free_ram_mib;
    int16_t idle_units, widest_milli;
    bool hidden;
};

/* A host's rank, which is stale once the host has changed. */
struct entry {
    struct rank rank;
    uint64_t changed_at;
    uint32_t place;
};

struct shape {
    char *key;
    size_t key_length;
    uint64_t edition;  /* of the scorer that made the heap */
    uint64_t heard_at; /* the last change that the heap reflects; 0 if there is no heap */
    struct entry *heap;
    size_t count, capacity;
    bool trimmed;
    struct entry cutoff; /* if so, every entry that the heap lacks is this bad or worse */
};

struct index {
    const struct pool *pool;
    struct equivalence *equiv;
    struct host_summary *summaries;
    uint32_t newest;
    uint64_t clock; /* counts changes */
    struct shape slots[SLOT_COUNT];
    size_t shape_count, entry_capacity;
    size_t kept;
    struct text key;
    uint32_t *lookups; /* the places of the hosts to ask next */
};

/* One lookup of a task in the index. */
struct query {
    struct index *index;
    struct ask *ask;
    const struct scorer *scorer;
    struct host_summary least; /* the minimum that a host needs to fit the task */
};

static int32_t narrow(int64_t amount)
{
    return (int32_t)MIN(MAX(amount, 0), INT32_MAX);
}

static void look_at(struct index *index, const struct host *host)
{
    struct host_summary *summary = &index->summaries[host->place];
    summary->changed_at = ++index->clock;
    summary->free_cpu_milli = narrow(host->free_cpu_milli);
    summary->free_ram_mib = narrow(host->free_ram_mib);
    summary->idle_units = (int16_t)host->idle_units;
    summary->widest_milli = (int16_t)host->widest_milli;
    summary->hidden = equivalence_hides(index->equiv, host);
    if (index->newest == host->place)
        return;
    if (summary->newer != NO_HOST)
        index->summaries[summary->newer].older = summary->older;
    if (summary->older != NO_HOST)
        index->summaries[summary->older].newer = summary->newer;
    if (index->newest != NO_HOST)
        index->summaries[index->newest].newer = (uint32_t)host->place;
    summary->newer = NO_HOST;
    summary->older = index->newest;
    index->newest = (uint32_t)host->place;
}

struct index *index_new(const struct pool *pool)
{
    struct index *index = xcalloc(1, sizeof *index);
    index->pool = pool;
    index->equiv = equivalence_new(pool);
    index->summaries = xcalloc(pool->host_count, sizeof *index->summaries);
    index->lookups = xcalloc(pool->host_count, sizeof *index->lookups);
    index->kept = MAX(pool->host_count / HOSTS_PER_KEPT, LEAST_KEPT);
    index->newest = NO_HOST;
    for (size_t i = 0; i < pool->host_count; i++) {
        index->summaries[i].newer = index->summaries[i].older = NO_HOST;
        look_at(index, pool->hosts[i]);
    }
    return index;
}

static void forget_shapes(struct index *index)
{
    for (struct shape *shape = index->slots; shape < index->slots + SLOT_COUNT; shape++) {
        free(shape->key);
        free(shape->heap);
        *shape = (struct shape){0};
    }
    index->shape_count = index->entry_capacity = 0;
}

void index_free(struct index *index)
{
    if (!index)
        return;
    forget_shapes(index);
    equivalence_free(index->equiv);
    free(index->summaries);
    free(index->lookups);
    text_clear(&index->key);
    free(index);
}

void index_update(struct index *index, const struct host *host)
{
    struct equivalence_change change = equivalence_update(index->equiv, host);
    look_at(index, host);
    if (change.revealed)
        look_at(index, change.revealed);
    /* A hidden host's entries stay valid, and only lose the tie. */
    if (change.hidden)
        index->summaries[change.hidden->place].hidden = true;
}

bool index_serves(const struct ask *ask, const struct scorer *scorer)
{
    return !ask->picky && scorer->edition != SCORER_FICKLE;
}

static void add_name(struct text *key, const char *name)
{
    text_add_bytes(key, name ? name : "", name ? strlen(name) + 1 : 1);
}

/* The key holds everything that decides the ranks for an ask that is not picky. */
static void make_key(const struct ask *ask, const struct scorer *scorer, struct text *key)
{
    const struct task_group *group = ask->group;
    const struct card_needs *cards = &group->cards;
    const int64_t sizes[] = {group->cpu_milli, group->ram_mib, cards->vram.mib, cards->share.mib};
    const int counts[] = {group->gpus, cards->memory_milli, cards->compute_milli,
                          ask->request->max_tenants};
    const bool flags[] = {cards->vram.in_gib, cards->share.in_gib, cards->same_model, cards->nvlink,
                          ask->request->ignore_outsiders};
    key->length = 0;
    text_add_bytes(key, &scorer->cost, sizeof scorer->cost);
    text_add_bytes(key, sizes, sizeof sizes);
    text_add_bytes(key, counts, sizeof counts);
    text_add_bytes(key, flags, sizeof flags);
    add_name(key, cards->vendor);
    add_name(key, cards->mig_profile);
    for (size_t i = 0; i < cards->models.count; i++)
        add_name(key, cards->models.items[i]);
}

/* NULL the first time that a shape comes, since it may never come again. */
static struct shape *find_shape(const struct query *query)
{
    struct index *index = query->index;
    struct text *key = &index->key;
    if (index->shape_count == MAX_SHAPES || index->entry_capacity > MAX_ENTRIES)
        forget_shapes(index);
    make_key(query->ask, query->scorer, key);
    for (uint64_t slot = bytes_hash(key->data, key->length) >> 32;; slot++) {
        struct shape *shape = &index->slots[slot % SLOT_COUNT];
        if (!shape->key) {
            shape->key = xmemdup(key->data, key->length);
            shape->key_length = key->length;
            index->shape_count++;
            return NULL;
        }
        if (shape->key_length == key->length && memcmp(shape->key, key->data, key->length) == 0)
            return shape;
    }
}

static bool before(const struct entry *a, const struct entry *b)
{
    int order = rank_compare(&a->rank, &b->rank);
    return order ? order < 0 : a->place < b->place;
}

static void heap_push(struct index *index, struct shape *shape, const struct entry *entry)
{
    if (shape->count == shape->capacity) {
        size_t more = MAX(shape->capacity, 16);
        index->entry_capacity += more;
        shape->capacity += more;
        shape->heap = xreallocarray(shape->heap, shape->capacity, sizeof *shape->heap);
    }
    size_t at = shape->count++;
    for (; at > 0 && before(entry, &shape->heap[(at - 1) / 2]); at = (at - 1) / 2)
        shape->heap[at] = shape->heap[(at - 1) / 2];
    shape->heap[at] = *entry;
}

static void heap_pop(struct shape *shape)
{
    const struct entry *last = &shape->heap[--shape->count];
    size_t at = 0;
    for (size_t child = 1; child < shape->count; at = child, child = 2 * at + 1) {
        child += child + 1 < shape->count && before(&shape->heap[child + 1], &shape->heap[child]);
        if (!before(&shape->heap[child], last))
            break;
        shape->heap[at] = shape->heap[child];
    }
    shape->heap[at] = *last;
}

static void drop_stale(const struct index *index, struct shape *shape)
{
    while (shape->count &&
           shape->heap->changed_at != index->summaries[shape->heap->place].changed_at)
        heap_pop(shape);
}

static void trim(const struct index *index, struct shape *shape)
{
    AUTO_FREE struct entry *best = xcalloc(index->kept, sizeof *best);
    size_t count = 0;
    for (drop_stale(index, shape); shape->count && count < index->kept; drop_stale(index, shape)) {
        best[count++] = *shape->heap;
        heap_pop(shape);
    }
    if (shape->count) {
        shape->trimmed = true;
        shape->cutoff = *shape->heap;
    }
    /* A sorted array is a valid heap. */
    memcpy(shape->heap, best, count * sizeof *best);
    shape->count = count;
}

/* Branch-free, since these branches could not be predicted. */
static inline bool may_fit(const struct host_summary *summary, const struct host_summary *least)
{
    return !summary->hidden & (summary->idle_units >= least->idle_units) &
           (summary->widest_milli >= least->widest_milli) &
           (summary->free_cpu_milli >= least->free_cpu_milli) &
           (summary->free_ram_mib >= least->free_ram_mib);
}

/* Lists in `lookups` the hosts that may fit and have changed after `since`. Gives their number. */
static size_t list_lookups(const struct query *query, uint64_t since)
{
    const struct index *index = query->index;
    const struct host_summary *summaries = index->summaries, least = query->least;
    size_t count = 0, host_count = index->pool->host_count;
    for (uint32_t place = 0; since == 0 && place < host_count; place++) {
        index->lookups[count] = place;
        count += may_fit(&summaries[place], &least);
    }
    for (uint32_t place = index->newest;
         since && place != NO_HOST && summaries[place].changed_at > since;
         place = summaries[place].older) {
        index->lookups[count] = place;
        count += may_fit(&summaries[place], &least);
    }
    return count;
}

static bool run_lookup(const struct query *query, size_t lookup, size_t count, struct entry *entry)
{
    const struct index *index = query->index;
    struct host *const *hosts = index->pool->hosts;
    if (lookup + FETCH_AHEAD < count) {
        const struct host *later = hosts[index->lookups[lookup + FETCH_AHEAD]];
        __builtin_prefetch(later);
        __builtin_prefetch(later->units);
    }
    uint32_t place = index->lookups[lookup];
    struct host_candidate result;
    if (!host_candidate_make(query->ask, query->scorer, hosts[place], &result))
        return false;
    *entry = (struct entry){result.rank, index->summaries[place].changed_at, place};
    return true;
}

static const struct host *best_by_asking_all(const struct query *query)
{
    struct entry best = {.place = NO_HOST}, entry;
    for (size_t i = 0, count = list_lookups(query, 0); i < count; i++) {
        if (run_lookup(query, i, count, &entry) && (best.place == NO_HOST || before(&entry, &best)))
            best = entry;
    }
    return best.place == NO_HOST ? NULL : query->index->pool->hosts[best.place];
}

/* Adds entries for the hosts that have changed after `since`; if that is 0, starts afresh. */
static void catch_up(const struct query *query, struct shape *shape, uint64_t since)
{
    struct index *index = query->index;
    if (since == 0) {
        shape->count = 0;
        shape->trimmed = false;
    }
    for (size_t i = 0, count = list_lookups(query, since); i < count; i++) {
        struct entry entry;
        if (!run_lookup(query, i, count, &entry) ||
            (shape->trimmed && !before(&entry, &shape->cutoff)))
            continue;
        heap_push(index, shape, &entry);
        if (shape->count == TRIM_AT_TIMES * index->kept)
            trim(index, shape);
    }
    drop_stale(index, shape);
    shape->edition = query->scorer->edition;
    shape->heard_at = index->clock;
}

const struct host *index_best(struct index *index, struct ask *ask, const struct scorer *scorer)
{
    struct query query = {.index = index, .ask = ask, .scorer = scorer};
    const struct card_needs *cards = &ask->group->cards;
    query.least.free_cpu_milli = narrow(ask->group->cpu_milli);
    query.least.free_ram_mib = narrow(ask->group->ram_mib);
    if (ask->share)
        query.least.widest_milli = (int16_t)MAX(cards->memory_milli, 1);
    else if (ask->request->max_tenants <= 1)
        query.least.idle_units = (int16_t)MIN(ask->group->gpus, INT16_MAX);

    struct shape *shape = find_shape(&query);
    if (!shape)
        return best_by_asking_all(&query);
    catch_up(&query, shape, shape->edition == scorer->edition ? shape->heard_at : 0);
    if (shape->count == 0 && shape->trimmed)
        catch_up(&query, shape, 0);
    return shape->count ? index->pool->hosts[shape->heap->place] : NULL;
}
