/* units.h - numbers, sizes and durations as users type them. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* A count, size or index that is not known. Never use zero for that. */
#define UNKNOWN (-1)

#define SIZE_MAX_MIB (INT64_C(1) << 40)
#define DURATION_MAX_S (INT64_C(100) * 365 * 86400)

struct size {
    int64_t mib;
    bool in_gib; /* typed in G or T, so a card's nominal size counts too */
};

/* Each parser reads the whole of `text`, and leaves its result alone on failure. */

/* A decimal integer from `min` to `max`. */
MUST_USE int integer_parse(const char *text, int64_t min, int64_t max, int64_t *value,
                           struct error *err);

/* A positive decimal such as 2.5, up to `max` and with at most three places, in thousandths. */
MUST_USE int milli_parse(const char *text, int64_t max, int64_t *milli, struct error *err);

/* A positive size with a unit: K, M, G or T, then optionally i and B, in any case. All are powers
 * of 1024. Rounds up to whole MiB. */
MUST_USE int size_parse(const char *text, struct size *size, struct error *err);

/* 90s, 2h30m, 7d or [D-]HH:MM:SS. */
MUST_USE int duration_parse(const char *text, int64_t *seconds, struct error *err);

/* A duration as Go programs take it: 500ms, 1m30s, 1.5h, 0. UNKNOWN if it is not one. */
int64_t go_duration_ms(const char *text);

/* A short string that is passed by value, such as a job's id or a user's name. */
struct label {
    char text[128];
};

/* As duration_parse reads it: 2h30m. */
struct label duration_label(int64_t seconds);

/* The two largest units only: 3d4h. */
struct label age_label(int64_t seconds);

/* As milli_parse reads it: 2.5. */
struct label milli_label(int64_t milli);

/* In decimal. */
struct label integer_label(int64_t number);
