#include "cap/limit.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "cap/terms.h"

#define HAMI_VARIABLE "CUDA_DEVICE_MEMORY_LIMIT"
#define HAMI_CARDS 16
/* 256 TiB. Sums of many such still fit in 64 bits. */
#define BYTES_MAX (UINT64_C(1) << 48)

/* NULL if it is unset or empty. */
static const char *variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++) {
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return (*environment)[length + 1] ? *environment + length + 1 : NULL;
    }
    return NULL;
}

/* Not strtoull, for which a new glibc's headers name a symbol that an old glibc lacks. */
static bool take_number(const char **text, uint64_t *number)
{
    const char *start = *text;
    for (*number = 0; **text >= '0' && **text <= '9' && *number <= BYTES_MAX; ++*text)
        *number = *number * 10 + (uint64_t)(**text - '0');
    return *text != start && *number <= BYTES_MAX;
}

static bool scale(uint64_t *number, int shift)
{
    if (*number > BYTES_MAX >> shift)
        return false;
    *number <<= shift;
    return true;
}

/* Copies up to the first of `ends`, and moves *text there. */
static bool take_word(const char **text, const char *ends, char *word, size_t size)
{
    size_t length = strcspn(*text, ends);
    if (!length || length >= size)
        return false;
    memcpy(word, *text, length);
    word[length] = '\0';
    *text += length;
    return true;
}

static bool take_entry(const char **text, struct limit *limit)
{
    return take_word(text, ":,", limit->uuid, sizeof limit->uuid) && *(*text)++ == ':' &&
           take_number(text, &limit->bytes) && scale(&limit->bytes, 20) && *(*text)++ == ':' &&
           take_word(text, ",", limit->path, sizeof limit->path) && *limit->path == '/';
}

static bool read_list(struct limits *limits, const char *text, bool open_to_all)
{
    while (text) {
        struct limit limit = {.open_to_all = open_to_all};
        if (limits->count == LIMITS_MAX || !take_entry(&text, &limit))
            return false;
        limits->items[limits->count++] = limit;
        text = *text ? text + 1 : NULL;
    }
    return true;
}

/* Bytes, or with K, M or G in either case. */
static bool read_hami_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "kKmMgG";
    if (!take_number(&text, bytes))
        return false;
    const char *unit = *text && !text[1] ? strchr(units, *text) : NULL;
    return unit ? scale(bytes, 10 * ((int)(unit - units) / 2 + 1)) : !*text;
}

static const char *bare_uuid(const char *uuid)
{
    return strncmp(uuid, "GPU-", 4) == 0 || strncmp(uuid, "MIG-", 4) == 0 ? uuid + 4 : uuid;
}

/* HAMi counts a container's cards. CUDA and NVML may each count them in another order. */
static void name_card(char *const *environment, struct limit *limit)
{
    const char *list = variable(environment, "GPULOT_GPUS");
    if (!list)
        list = variable(environment, "NVIDIA_VISIBLE_DEVICES");
    for (int i = 0; list && i < limit->ordinal; i++)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    if (list && bare_uuid(list) != list)
        take_word(&list, ",", limit->uuid, sizeof limit->uuid);
}

/* The account goes beside HAMi's own file, which has another format. */
static bool name_account(char *const *environment, unsigned uid, struct limit *limit)
{
    const char *cache = variable(environment, "CUDA_DEVICE_MEMORY_SHARED_CACHE");
    size_t size = sizeof limit->path;
    limit->open_to_all = cache != NULL;
    int length = cache
                     ? snprintf(limit->path, size, "%s.gpulot-%d", cache, limit->ordinal)
                     : snprintf(limit->path, size, CAP_SHARED_PREFIX "%u-%d", uid, limit->ordinal);
    return (size_t)length < size;
}

static bool read_hami(struct limits *limits, char *const *environment, unsigned uid)
{
    const char *for_all = variable(environment, HAMI_VARIABLE);
    for (int i = 0; i < HAMI_CARDS; i++) {
        char name[sizeof HAMI_VARIABLE + 16];
        snprintf(name, sizeof name, HAMI_VARIABLE "_%d", i);
        const char *text = variable(environment, name);
        struct limit limit = {.ordinal = i};
        if ((text || for_all) && !read_hami_size(text ? text : for_all, &limit.bytes))
            return false;
        if (!limit.bytes)
            continue;
        name_card(environment, &limit);
        if (limits->count == LIMITS_MAX || !name_account(environment, uid, &limit))
            return false;
        limits->items[limits->count++] = limit;
    }
    return true;
}

/* Several claims' shares of one card are one share. Every process must choose the same account for
 * it, in whatever order it has the variables. */
static void add_up_by_card(struct limits *limits)
{
    size_t kept = 0;
    for (const struct limit *next = limits->items; next < limits->items + limits->count; next++) {
        struct limit *sum = limits->items;
        while (sum < limits->items + kept && strcmp(sum->uuid, next->uuid) != 0)
            sum++;
        if (sum == limits->items + kept) {
            limits->items[kept++] = *next;
            continue;
        }
        sum->bytes += next->bytes;
        if (strcmp(next->path, sum->path) < 0)
            memcpy(sum->path, next->path, sizeof sum->path);
    }
    limits->count = kept;
}

/* Returns whether one of them is a copy of `container`, which may be NULL. */
static bool read_claims(struct limits *limits, char *const *environment, const char *container)
{
    bool has_copy = false;
    for (char *const *entry = environment; entry && *entry; entry++) {
        const char *sign = strchr(*entry, '=');
        if (!sign || !sign[1] ||
            strncmp(*entry, CAP_VARIABLE_PREFIX, sizeof CAP_VARIABLE_PREFIX - 1) != 0)
            continue;
        if (!read_list(limits, sign + 1, true))
            limits->malformed = CAP_VARIABLE_PREFIX "*";
        has_copy = has_copy || (container && strcmp(sign + 1, container) == 0);
    }
    add_up_by_card(limits);
    return has_copy;
}

void limits_read(struct limits *limits, char *const *environment, unsigned uid)
{
    const char *container = variable(environment, CAP_VARIABLE);
    if (!read_claims(limits, environment, container) && !read_list(limits, container, true))
        limits->malformed = CAP_VARIABLE;
    if (!container && !read_hami(limits, environment, uid))
        limits->malformed = HAMI_VARIABLE;
    /* A client in a job may start the daemon again, and that must see the cards as they are. */
    if (!variable(environment, "GPULOT_MANAGER") &&
        !read_list(limits, variable(environment, CAP_JOB_VARIABLE), false))
        limits->malformed = CAP_JOB_VARIABLE;
}

uint64_t limits_select(const struct limits *limits, const char *uuid, int ordinal)
{
    uint64_t chosen = 0;
    for (size_t i = 0; i < limits->count; i++) {
        const struct limit *limit = &limits->items[i];
        if (*limit->uuid ? strcasecmp(bare_uuid(limit->uuid), bare_uuid(uuid)) == 0
                         : limit->ordinal == ordinal)
            chosen |= UINT64_C(1) << i;
    }
    return chosen;
}
