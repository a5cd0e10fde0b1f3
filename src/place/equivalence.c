#include "place/equivalence.h"

#include "base/alloc.h"
#include "base/text.h"

/* Hosts that are currently equivalent. */
struct host_class {
    char *key;
    size_t *places; /* in the pool, last first, since hosts mostly leave from the front */
    size_t count;
};

struct equivalence {
    const struct pool *pool;
    struct map classes; /* by key */
    struct {
        size_t build; /* the place of a host that is built like it */
        struct host_class *class;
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

static const struct host *leader(const struct equivalence *equiv, const struct host_class *class)
{
    return class->count ? equiv->pool->hosts[class->places[class->count - 1]] : NULL;
}

/* Where `place` is, or belongs. */
static size_t seek(const struct host_class *class, size_t place)
{
    size_t low = 0, high = class->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (class->places[middle] > place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void class_free(void *pointer)
{
    struct host_class *class = pointer;
    free(class->key);
    free(class->places);
    free(class);
}

/* Adds the host to its class. Returns the host that is now hidden, or NULL. */
static const struct host *join(struct equivalence *equiv, const struct host *host)
{
    const char *key = state_key(host, equiv->of[host->place].build, &equiv->key);
    struct host_class *class = map_get(&equiv->classes, key);
    if (!class) {
        class = xcalloc(1, sizeof *class);
        class->key = xstrdup(key);
        map_put(&equiv->classes, key, class);
    }
    equiv->of[host->place].class = class;
    size_t at = seek(class, host->place), after = class->count - at;
    const struct host *displaced = after == 0 ? leader(equiv, class) : NULL;
    *ARRAY_PUSH(class->places, class->count) = 0;
    memmove(&class->places[at + 1], &class->places[at], after * sizeof *class->places);
    class->places[at] = host->place;
    return displaced;
}

/* Removes the host from its class. Returns the host that is no longer hidden, or NULL. */
static const struct host *leave(struct equivalence *equiv, const struct host *host)
{
    struct host_class *class = equiv->of[host->place].class;
    size_t at = seek(class, host->place), after = --class->count - at;
    memmove(&class->places[at], &class->places[at + 1], after * sizeof *class->places);
    if (class->count > 0)
        return after == 0 ? leader(equiv, class) : NULL;
    map_remove(&equiv->classes, class->key);
    class_free(class);
    return NULL;
}

struct equivalence *equivalence_new(const struct pool *pool)
{
    struct equivalence *equiv = xcalloc(1, sizeof *equiv);
    equiv->pool = pool;
    equiv->of = xcalloc(pool->host_count, sizeof *equiv->of);
    struct map builds = {0};
    for (size_t i = pool->host_count; i-- > 0;) {
        const char *key = build_key(pool->hosts[i], &equiv->key);
        const struct host *like = map_get(&builds, key);
        if (!like)
            map_put(&builds, key, pool->hosts[i]);
        equiv->of[i].build = like ? like->place : i;
        join(equiv, pool->hosts[i]);
    }
    map_clear(&builds, NULL);
    return equiv;
}

void equivalence_free(struct equivalence *equiv)
{
    if (!equiv)
        return;
    map_clear(&equiv->classes, class_free);
    free(equiv->of);
    text_clear(&equiv->key);
    free(equiv);
}

bool equivalence_hides(const struct equivalence *equiv, const struct host *host)
{
    return leader(equiv, equiv->of[host->place].class) != host;
}

struct equivalence_change equivalence_update(struct equivalence *equiv, const struct host *host)
{
    const struct host *revealed = leave(equiv, host);
    return (struct equivalence_change){revealed, join(equiv, host)};
}
