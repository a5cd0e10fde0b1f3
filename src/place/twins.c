#include "place/twins.h"

#include "base/alloc.h"
#include "base/text.h"

/* Hosts that are twins now. */
struct litter {
    char *key;
    size_t *places; /* in the pool, last first, since hosts mostly leave from the front */
    size_t count;
};

struct twins {
    const struct pool *pool;
    struct map litters; /* by key */
    struct {
        size_t build; /* the place of a host that is built like it */
        struct litter *litter;
    } * of; /* by place in the pool */
    struct text key;
};

/* A key is made at every change, so this avoids printf: seven bits to a byte, then a comma. */
static void add_number(struct text *key, int64_t number)
{
    unsigned char bytes[11];
    size_t length = 0;
    for (uint64_t rest = (uint64_t)number; rest; rest >>= 7)
        bytes[length++] = (unsigned char)(rest | 0x80);
    bytes[length++] = ',';
    text_add_bytes(key, bytes, length);
}

/* These two keys hold all that a policy, or a request that is not picky, can see of a host. */
static const char *build_key(const struct host *host, struct text *key)
{
    const struct node *node = host->node;
    key->length = 0;
    add_number(key, (int64_t)host->unit_count);
    for (const struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
        add_number(key, unit->kind);
        add_number(key, unit->bank);
        add_number(key, unit->worth);
        add_number(key, unit->gpu->numa_node);
        add_number(key, unit->gpu - node->gpus);
    }
    for (size_t i = 0; node->links && i < node->gpu_count * node->gpu_count; i++)
        add_number(key, node->links[i].nvlinks << 8 | node->links[i].pcie);
    return text_get(key);
}

static const char *state_key(const struct host *host, size_t build, struct text *key)
{
    bool unique = host->excluded || host->closed;
    key->length = 0;
    add_number(key, (int64_t)build);
    add_number(key, host->cpu_milli);
    add_number(key, host->free_cpu_milli);
    add_number(key, host->free_ram_mib);
    for (const struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
        add_number(key, unit->free_mib);
        add_number(key, unit->free_compute_milli * 4 + unit->held_whole * 2 + unit_idle(unit));
        unique |= !unit->ordinary;
        for (size_t i = 0; i < unit->hold_count; i++)
            unique |= unit->holds[i].max_tenants > 1;
    }
    if (unique)
        add_number(key, (int64_t)host->place);
    return text_get(key);
}

static const struct host *leader(const struct twins *twins, const struct litter *litter)
{
    return litter->count ? twins->pool->hosts[litter->places[litter->count - 1]] : NULL;
}

/* Where `place` is, or belongs. */
static size_t seek(const struct litter *litter, size_t place)
{
    size_t low = 0, high = litter->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (litter->places[middle] > place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void litter_free(void *pointer)
{
    struct litter *litter = pointer;
    free(litter->key);
    free(litter->places);
    free(litter);
}

/* Gives the host that it now stands for, or NULL. */
static const struct host *join(struct twins *twins, const struct host *host)
{
    const char *key = state_key(host, twins->of[host->place].build, &twins->key);
    struct litter *litter = map_get(&twins->litters, key);
    if (!litter) {
        litter = xcalloc(1, sizeof *litter);
        litter->key = xstrdup(key);
        map_put(&twins->litters, key, litter);
    }
    twins->of[host->place].litter = litter;
    size_t at = seek(litter, host->place), after = litter->count - at;
    const struct host *displaced = after == 0 ? leader(twins, litter) : NULL;
    *ARRAY_PUSH(litter->places, litter->count) = 0;
    memmove(&litter->places[at + 1], &litter->places[at], after * sizeof *litter->places);
    litter->places[at] = host->place;
    return displaced;
}

/* Gives the host that it stood for, or NULL. */
static const struct host *leave(struct twins *twins, const struct host *host)
{
    struct litter *litter = twins->of[host->place].litter;
    size_t at = seek(litter, host->place), after = --litter->count - at;
    memmove(&litter->places[at], &litter->places[at + 1], after * sizeof *litter->places);
    if (litter->count > 0)
        return after == 0 ? leader(twins, litter) : NULL;
    map_remove(&twins->litters, litter->key);
    litter_free(litter);
    return NULL;
}

struct twins *twins_new(const struct pool *pool)
{
    struct twins *twins = xcalloc(1, sizeof *twins);
    twins->pool = pool;
    twins->of = xcalloc(pool->host_count, sizeof *twins->of);
    struct map builds = {0};
    for (size_t i = pool->host_count; i-- > 0;) {
        const char *key = build_key(pool->hosts[i], &twins->key);
        const struct host *like = map_get(&builds, key);
        if (!like)
            map_put(&builds, key, pool->hosts[i]);
        twins->of[i].build = like ? like->place : i;
        join(twins, pool->hosts[i]);
    }
    map_clear(&builds, NULL);
    return twins;
}

void twins_free(struct twins *twins)
{
    if (!twins)
        return;
    map_clear(&twins->litters, litter_free);
    free(twins->of);
    text_clear(&twins->key);
    free(twins);
}

bool twins_hidden(const struct twins *twins, const struct host *host)
{
    return leader(twins, twins->of[host->place].litter) != host;
}

struct twins_change twins_note(struct twins *twins, const struct host *host)
{
    const struct host *revealed = leave(twins, host);
    return (struct twins_change){revealed, join(twins, host)};
}
