/* limit.h - reads a process's limits from the variables of terms.h and of HAMi. Pure. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LIMITS_MAX 64
#define LIMIT_UUID_SIZE 96
#define LIMIT_PATH_SIZE 256

struct limit {
    char uuid[LIMIT_UUID_SIZE]; /* of a card or slice; if "", `ordinal` identifies the card */
    int ordinal;
    uint64_t bytes;
    char path[LIMIT_PATH_SIZE]; /* of its account */
    bool open_to_all;
};

struct limits {
    size_t count;
    const char *malformed; /* the name of a variable that could not be read, or NULL */
    struct limit items[LIMITS_MAX];
};

/* Fills `limits`, which starts as zero. `environment` has the form of `environ`. */
void limits_read(struct limits *limits, char *const *environment, unsigned uid);

/* A bit for each limit that applies to a card. `uuid` may lack its GPU- or MIG-. */
uint64_t limits_select(const struct limits *limits, const char *uuid, int ordinal);
