#include "place/pins.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

/* No host has a hundred cards, so more digits than two begin a UUID. */
static bool is_index(const char *pin)
{
    size_t digits = strspn(pin, "0123456789");
    return digits > 0 && digits <= 2 && !pin[digits];
}

static bool names_uuid(const char *pin, const char *uuid, bool exactly)
{
    bool tagged = string_starts(uuid, "GPU-") || string_starts(uuid, "MIG-");
    size_t length = strlen(pin) + exactly;
    return *pin && (strncasecmp(uuid, pin, length) == 0 ||
                    (tagged && strncasecmp(uuid + strlen("GPU-"), pin, length) == 0));
}

/* The card or slice that a pin names. */
struct target {
    const struct gpu *gpu;
    const struct mig_slice *slice;
};

/* Fills `found` with up to two targets, and gives their number. */
static size_t find_targets(const struct host *host, const char *pin, bool exactly,
                           struct target found[2])
{
    size_t count = 0;
    for (size_t i = 0; i < host->unit_count && count < 2; i++) {
        const struct unit *unit = &host->units[i];
        bool card = is_index(pin) ? unit->gpu->index == strtol(pin, NULL, 10)
                                  : names_uuid(pin, unit->gpu->uuid, exactly);
        if (card && (count == 0 || found[0].gpu != unit->gpu))
            found[count++] = (struct target){unit->gpu, NULL};
        else if (!card && !is_index(pin) && names_uuid(pin, unit_uuid(unit), exactly))
            found[count++] = (struct target){unit->gpu, unit->slice};
    }
    return count;
}

static const char *target_uuid(const struct target *target)
{
    return target->slice ? target->slice->uuid : target->gpu->uuid;
}

/* The result's `gpu` is NULL on failure. */
static struct target find_target(const struct host *host, const char *pin, struct error *err)
{
    /* One whole UUID may begin another, as the old names of slices do. */
    struct target found[2];
    size_t count = find_targets(host, pin, true, found);
    if (count == 0)
        count = find_targets(host, pin, false, found);
    if (count == 0)
        error_set(err, ERROR_NOT_FOUND, "--pin %.100s names no card on %s, which has %zu", pin,
                  host->node->name, host->node->gpu_count);
    if (count > 1)
        error_set(err, ERROR_INVALID, "--pin %.100s is ambiguous: it begins both %s and %s", pin,
                  target_uuid(&found[0]), target_uuid(&found[1]));
    return count == 1 ? found[0] : (struct target){0};
}

int pins_resolve(const struct host *host, const struct card_needs *cards, int *pin_of,
                 struct error *err)
{
    for (size_t i = 0; i < host->unit_count; i++)
        pin_of[i] = UNKNOWN;
    for (size_t p = 0; p < cards->pins.count; p++) {
        const char *pin = cards->pins.items[p];
        struct target target = find_target(host, pin, err);
        if (!target.gpu)
            return -1;
        for (size_t i = 0; i < host->unit_count; i++) {
            const struct unit *unit = &host->units[i];
            if (unit->gpu != target.gpu || (target.slice && target.slice != unit->slice))
                continue;
            if (unit->slice && !target.slice && !cards->mig_profile)
                return error_set(err, ERROR_INVALID,
                                 "--pin %.100s names GPU %d, which has MIG on: add --mig PROFILE, "
                                 "or pin a slice such as %s",
                                 pin, unit->gpu->index, unit->slice->uuid);
            if (pin_of[i] != UNKNOWN)
                return error_set(err, ERROR_INVALID,
                                 "--pin names GPU %d twice, as %.100s and %.100s", unit->gpu->index,
                                 cards->pins.items[pin_of[i]], pin);
            pin_of[i] = (int)p;
        }
    }
    return 0;
}
