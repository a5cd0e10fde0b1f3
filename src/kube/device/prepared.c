#include "kube/device/prepared.h"

#include "base/alloc.h"
#include "base/text.h"

#define UID_MAX_BYTES 64

void kube_claim_clear(struct kube_claim *claim)
{
    free(claim->uid);
    free(claim->name);
    free(claim->devices);
    *claim = (struct kube_claim){0};
}

struct kube_claim *kube_prepared_find(const struct kube_prepared *prepared, const char *uid)
{
    for (size_t i = 0; i < prepared->count; i++) {
        if (string_equal(prepared->claims[i].uid, uid))
            return &prepared->claims[i];
    }
    return NULL;
}

void kube_prepared_add(struct kube_prepared *prepared, struct kube_claim *claim)
{
    *ARRAY_PUSH(prepared->claims, prepared->count) = *claim;
    *claim = (struct kube_claim){0};
}

void kube_prepared_remove(struct kube_prepared *prepared, const char *uid,
                          struct kube_claim *removed)
{
    struct kube_claim *claim = kube_prepared_find(prepared, uid);
    if (!claim)
        return;
    *removed = *claim;
    *claim = prepared->claims[--prepared->count];
}

void kube_prepared_clear(struct kube_prepared *prepared)
{
    for (size_t i = 0; i < prepared->count; i++)
        kube_claim_clear(&prepared->claims[i]);
    free(prepared->claims);
    *prepared = (struct kube_prepared){0};
}

static json_t *device_to_json(const struct kube_claimed_device *device)
{
    return json_pack("{so so so ss sI sI so sI sb}", "request", json_from_bytes(device->request),
                     "name", json_from_bytes(device->name), "uuid", json_from_bytes(device->uuid),
                     "use", kube_use_name(device->use), "memory_mib",
                     (json_int_t)device->memory_mib, "cores", (json_int_t)device->cores, "card_mib",
                     json_known(device->card_mib), "fixed_slots", (json_int_t)device->fixed_slots,
                     "admin", device->admin);
}

json_t *kube_prepared_to_json(const struct kube_prepared *prepared)
{
    json_t *claims = json_object();
    for (size_t i = 0; i < prepared->count; i++) {
        const struct kube_claim *claim = &prepared->claims[i];
        json_t *devices = json_array();
        for (size_t j = 0; j < claim->device_count; j++)
            json_array_append_new(devices, device_to_json(&claim->devices[j]));
        json_object_set_new(claims, claim->uid,
                            json_pack("{so so sb so}", "name", json_from_bytes(claim->name),
                                      "devices", devices, "host_cdi", claim->host_cdi, "cap_name",
                                      json_from_bytes(claim->cap_name)));
    }
    return claims;
}

static bool device_from_json(struct kube_claimed_device *device, const json_t *value)
{
    bool shared =
        string_equal(json_get_string(value, "use", ""), kube_use_name(KUBE_USE_DRA_SHARED));
    *device =
        (struct kube_claimed_device){.use = shared ? KUBE_USE_DRA_SHARED : KUBE_USE_DRA,
                                     .memory_mib = json_get_integer(value, "memory_mib", UNKNOWN),
                                     .cores = json_get_integer(value, "cores", UNKNOWN),
                                     .card_mib = json_get_integer(value, "card_mib", UNKNOWN),
                                     .fixed_slots = json_get_integer(value, "fixed_slots", 0),
                                     .admin = json_get_bool(value, "admin")};
    JSON_COPY_BYTES(device->request, value, "request");
    JSON_COPY_BYTES(device->name, value, "name");
    JSON_COPY_BYTES(device->uuid, value, "uuid");
    return *device->uuid && device->cores >= 0 && device->cores <= 100 && device->memory_mib >= 0 &&
           device->memory_mib <= SIZE_MAX_MIB && (!shared || device->card_mib > 0);
}

int kube_prepared_from_json(struct kube_prepared *prepared, json_t *claims, struct error *err)
{
    const char *uid;
    json_t *value, *device;
    json_object_foreach (claims, uid, value) {
        struct kube_claim *claim = ARRAY_PUSH(prepared->claims, prepared->count);
        *claim = (struct kube_claim){.uid = xstrdup(uid),
                                     .name = json_get_bytes(value, "name"),
                                     .host_cdi = json_get_bool(value, "host_cdi")};
        JSON_COPY_BYTES(claim->cap_name, value, "cap_name");
        bool whole = claim->name && kube_claim_uid_is_plain(uid);
        size_t i;
        json_array_foreach (json_object_get(value, "devices"), i, device)
            whole &= device_from_json(ARRAY_PUSH(claim->devices, claim->device_count), device);
        if (!whole || !claim->device_count)
            return error_set(err, ERROR_INVALID, "the claim %.80s is malformed", uid);
    }
    return 0;
}

bool kube_claim_uid_is_plain(const char *uid)
{
    size_t length = strspn(uid, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return length && !uid[length] && length <= UID_MAX_BYTES && *uid != '-';
}
