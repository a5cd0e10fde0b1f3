#include "kube/dra/allocation.h"

#include "base/text.h"
#include "kube/common/object.h"
#include "kube/common/quantity.h"
#include "kube/dra/slices.h"
#include "kube/share/assignment.h"

static json_t *allocated(const json_t *object, const char *key)
{
    return kube_field(kube_field(object, "status", "allocation"), "devices", key);
}

static bool is_of_driver(const json_t *value, struct kube_pool pool)
{
    return string_equal(json_get_string(value, "driver", ""), pool.driver);
}

/* UNKNOWN if the amount is malformed.  */
static int64_t consumed(const json_t *result, const char *name, int64_t max, int64_t fallback)
{
    const char *text = json_get_string(json_object_get(result, "consumedCapacity"), name, NULL);
    return text ? kube_quantity_parse(text, max) : fallback;
}

bool kube_allocation_matches(const json_t *object, struct kube_pool pool,
                             const struct kube_claim *claim)
{
    size_t i, count = 0;
    json_t *result;
    json_array_foreach (allocated(object, "results"), i, result) {
        if (!is_of_driver(result, pool))
            continue;
        if (count == claim->device_count ||
            !string_equal(json_get_string(result, "pool", ""), pool.name) ||
            !string_equal(json_get_string(result, "device", ""), claim->devices[count++].name))
            return false;
    }
    return count == claim->device_count;
}

/* What NVIDIA's driver does when it is told nothing: processes take turns on a card. */
static bool is_honoured(const char *path, const char *value)
{
    static const struct {
        const char *path, *value;
    } honoured[] = {{"kind", "GpuConfig"},
                    {"kind", "MigDeviceConfig"},
                    {"sharing.strategy", "TimeSlicing"},
                    {"sharing.timeSlicingConfig.interval", "Default"}};
    for (size_t i = 0; value && i < ARRAY_LEN(honoured); i++) {
        if (string_equal(path, honoured[i].path) && string_equal(value, honoured[i].value))
            return true;
    }
    return string_equal(path, "apiVersion");
}

/* Adds each setting below `value` that we do not honour. */
static void add_unhonoured(struct text *found, const char *path, json_t *value)
{
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        AUTO_FREE char *below = xasprintf("%.200s%s%.80s", path, *path ? "." : "", key);
        add_unhonoured(found, below, member);
    }
    if (json_is_object(value) || json_is_null(value) ||
        is_honoured(path, json_string_value(value)) || found->length > sizeof(struct error))
        return;
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    text_separate(found, ", ");
    text_addf(found, "%s: %.80s", *path ? path : "parameters", text ? text : "none");
}

static int check_settings(const json_t *object, struct kube_pool pool, struct error *err)
{
    AUTO_TEXT struct text found = {0};
    size_t i;
    json_t *config;
    json_array_foreach (allocated(object, "config"), i, config) {
        const json_t *opaque = json_object_get(config, "opaque");
        if (is_of_driver(opaque, pool))
            add_unhonoured(&found, "", json_object_get(opaque, "parameters"));
    }
    if (found.length)
        return error_set(err, ERROR_REFUSED, "gpulot does not honour the opaque setting %s",
                         found.data);
    return 0;
}

static int read_share(struct kube_claimed_device *device, const json_t *result,
                      const struct kube_unit *unit, bool is_slot, struct error *err)
{
    if (is_slot) {
        device->fixed_slots = unit->copies;
        device->memory_mib = unit->memory_mib / unit->copies;
        return 0;
    }
    int64_t bytes = consumed(result, "memory", SIZE_MAX_MIB << 20, unit->memory_mib << 20);
    device->cores = consumed(result, "cores", 100, 0);
    if (bytes <= 0 || device->cores == UNKNOWN)
        return error_set(err, ERROR_INVALID, "the memory or cores of %s cannot be read",
                         device->name);
    device->memory_mib = (bytes + (1 << 20) - 1) >> 20;
    return 0;
}

static int read_result(struct kube_claimed_device *device, const json_t *result,
                       struct kube_pool pool, const struct kube_device_list *list,
                       struct error *err)
{
    const char *name = json_get_string(result, "device", "");
    bool is_slot;
    const struct kube_unit *unit = kube_dra_find_device(list, name, &is_slot);
    if (!unit || !string_equal(json_get_string(result, "pool", ""), pool.name))
        return error_set(err, ERROR_NOT_FOUND, "this node offers no device '%.80s'", name);
    *device = (struct kube_claimed_device){.use = unit->use,
                                           .card_mib = unit->memory_mib,
                                           .admin = json_get_bool(result, "adminAccess")};
    STRING_COPY(device->name, name);
    STRING_COPY(device->uuid, unit->uuid);
    STRING_COPY(device->request, json_get_string(result, "request", ""));
    *strchrnul(device->request, '/') = '\0';
    if (*unit->fault && !unit->only_slow)
        return error_set(err, ERROR_BUSY, "%s cannot be used: %s", unit->uuid, unit->fault);
    return unit->use == KUBE_USE_DRA_SHARED ? read_share(device, result, unit, is_slot, err) : 0;
}

int kube_allocation_read(struct kube_claim *claim, const json_t *object, struct kube_pool pool,
                         const struct kube_device_list *list, struct error *err)
{
    size_t i;
    json_t *result;
    json_array_foreach (allocated(object, "results"), i, result) {
        if (!is_of_driver(result, pool))
            continue;
        if (claim->device_count == KUBE_CLAIM_MAX_DEVICES)
            return error_set(err, ERROR_INVALID, "it has over %d devices", KUBE_CLAIM_MAX_DEVICES);
        if (read_result(ARRAY_PUSH(claim->devices, claim->device_count), result, pool, list, err) <
            0)
            return -1;
    }
    if (!claim->device_count)
        return error_set(err, ERROR_NOT_FOUND, "no device of %s is allocated to it", pool.driver);
    return check_settings(object, pool, err);
}

static void add_loads(struct kube_loads *loads, const struct kube_claim *claim)
{
    for (size_t i = 0; i < claim->device_count; i++) {
        const struct kube_claimed_device *device = &claim->devices[i];
        if (!device->admin)
            kube_load_add(kube_loads_at(loads, device->uuid),
                          &(struct kube_load){"", device->memory_mib, device->cores, 1});
    }
}

int kube_allocation_check(const struct kube_claim *claim, const struct kube_prepared *prepared,
                          const struct kube_device_list *list, struct error *err)
{
    AUTO_LOADS struct kube_loads used = {0}, wanted = {0};
    for (size_t i = 0; i < prepared->count; i++) {
        if (!string_equal(prepared->claims[i].uid, claim->uid))
            add_loads(&used, &prepared->claims[i]);
    }
    add_loads(&wanted, claim);
    for (size_t i = 0; i < wanted.count; i++) {
        const struct kube_load *more = &wanted.cards[i], *load = kube_loads_at(&used, more->uuid);
        const struct kube_unit *unit = kube_device_list_unit(list, more->uuid);
        if (unit->use == KUBE_USE_DRA && load->slots + more->slots > 1)
            return error_set(err, ERROR_BUSY, "%s is still held by another claim", unit->uuid);
        if (unit->use == KUBE_USE_DRA_SHARED &&
            kube_unit_check_room(unit, load, more, "claim", err) < 0)
            return -1;
    }
    return 0;
}
