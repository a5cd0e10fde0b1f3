#include "nomad/reserve.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cap/terms.h"

/* The account is named after the share, which one task has at a time. That bounds the number of
 * files that tasks outside containers leave on the host. */
static void add_cap_term(struct text *terms, const struct device *device, int64_t memory_mib)
{
    text_separate(terms, ",");
    text_addf(terms, "%s:%" PRId64 ":" CAP_SHARED_PREFIX "%016" PRIx64, device->entry->uuid,
              memory_mib, bytes_hash(device->id, strlen(device->id)));
}

static int add_device(struct reservation *reservation, const struct device *device,
                      struct error *err)
{
    const struct layout_entry *entry = device->entry;
    if (device->verdict.health != HEALTH_HEALTHY)
        return error_set(err, ERROR_BUSY, "%s cannot be used: %s", entry->uuid,
                         device->verdict.reason);
    if (strings_contain(&reservation->uuids, entry->uuid))
        return error_set(err, ERROR_REFUSED,
                         entry->shares ? "two shares of %s are not two cards: ask for count = 1"
                                       : "%s is named twice",
                         entry->uuid);
    bool first = !reservation->uuids.count;
    if (!first && entry->shares != reservation->shares)
        return error_set(err, ERROR_REFUSED, "whole cards and shares cannot be reserved together");
    int64_t memory_mib = device_memory_mib(entry);
    reservation->share_mib = first ? memory_mib : MIN(reservation->share_mib, memory_mib);
    reservation->shares = entry->shares;
    reservation->slice_count += *entry->mig_profile != '\0';
    strings_add(&reservation->uuids, entry->uuid);
    if (entry->shares && memory_mib != UNKNOWN)
        add_cap_term(&reservation->cap_terms, device, memory_mib);
    return 0;
}

int reservation_make(const struct device_list *list, const struct strings *ids,
                     struct reservation *reservation, struct error *err)
{
    *reservation = (struct reservation){0};
    if (!ids->count)
        return error_set(err, ERROR_INVALID,
                         "no device ids were given; Nomad before 1.11.1 does this when no free "
                         "card meets a constraint on ${device.ids}");
    for (size_t i = 0; i < ids->count; i++) {
        const struct device *device = device_list_find(list, ids->items[i]);
        if (!device)
            return error_set(err, ERROR_NOT_FOUND, "unknown device id '%.200s'", ids->items[i]);
        if (add_device(reservation, device, err) < 0)
            return -1;
    }
    return 0;
}

void reservation_clear(struct reservation *reservation)
{
    strings_clear(&reservation->uuids);
    text_clear(&reservation->cap_terms);
}

void reservation_cap(struct reservation *reservation, const char *library)
{
    reservation->cap_library = reservation->cap_terms.length ? library : NULL;
}

/* CUDA_VISIBLE_DEVICES is left alone. Numbers that are right on the host are wrong in a container,
 * we are not told which the task is, and UUIDs break programs that parse it. */
void reservation_environment(const struct reservation *reservation, struct strings *variables)
{
    AUTO_FREE char *uuids = strings_join(&reservation->uuids, ",");
    strings_addf(variables, "NVIDIA_VISIBLE_DEVICES=%s", uuids);
    strings_addf(variables, "GPULOT_GPUS=%s", uuids);
    if (!reservation->shares)
        return;
    strings_addf(variables, "GPULOT_SHARE_FRACTION=%s",
                 milli_label(1000 / reservation->shares).text);
    if (reservation->share_mib != UNKNOWN)
        strings_addf(variables, "GPULOT_SHARE_MIB=%" PRId64, reservation->share_mib);
    strings_addf(variables, "GPULOT_SHARE_ENFORCE=%s", reservation->cap_library ? "cap" : "none");
    if (!reservation->cap_library)
        return;
    strings_addf(variables, CAP_VARIABLE "=%s", reservation->cap_terms.data);
    strings_addf(variables, "LD_PRELOAD=%s", reservation->cap_library);
}
