#include "kube/dra/cdi.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "cap/terms.h"
#include "kube/device/cap_files.h"
#include "kube/device/pod_resources.h"
#include "kube/device/variables.h"

#define FILE_PREFIX "gpulot-claim-"
#define CARDS_VARIABLE_PREFIX "GPULOT_GPUS_CLAIM_"

static bool is_in_request(const struct kube_claimed_device *device, const char *request)
{
    return string_equal(request, KUBE_ALL_REQUESTS) || string_equal(request, device->request);
}

bool kube_cdi_has_all_requests(const struct kube_claim *claim)
{
    for (size_t i = 1; i < claim->device_count; i++) {
        if (!is_in_request(&claim->devices[i], claim->devices->request))
            return true;
    }
    return false;
}

/* The place of its first device, or for all requests the number of devices. */
static size_t number_of(const struct kube_claim *claim, const char *request)
{
    size_t place = 0;
    while (place < claim->device_count && !string_equal(claim->devices[place].request, request))
        place++;
    return place;
}

char *kube_cdi_id(const struct kube_claim *claim, const char *request)
{
    return xasprintf(KUBE_CLAIM_KIND "=%s-%zu", claim->uid, number_of(claim, request));
}

/* A request's cards. Two shares of one card are one share to a container. */
struct cards {
    struct strings uuids;
    struct kube_portion *portions; /* of those that are shared, which come first */
    size_t portion_count;
};

static void cards_clear(struct cards *cards)
{
    strings_clear(&cards->uuids);
    free(cards->portions);
}

static void add_portion(struct cards *cards, const struct kube_claimed_device *device)
{
    size_t place = 0;
    while (place < cards->portion_count && !string_equal(cards->portions[place].uuid, device->uuid))
        place++;
    if (place == cards->portion_count) {
        *ARRAY_PUSH(cards->portions, cards->portion_count) =
            (struct kube_portion){.uuid = device->uuid, .card_mib = device->card_mib};
        strings_add(&cards->uuids, device->uuid);
    }
    cards->portions[place].memory_mib += device->memory_mib;
    cards->portions[place].cores += device->cores;
}

static struct cards cards_of(const struct kube_claim *claim, const char *request)
{
    struct cards cards = {0};
    for (size_t i = 0; i < claim->device_count; i++) {
        const struct kube_claimed_device *device = &claim->devices[i];
        if (is_in_request(device, request) && device->use == KUBE_USE_DRA_SHARED && !device->admin)
            add_portion(&cards, device);
    }
    for (size_t i = 0; i < claim->device_count; i++) {
        const struct kube_claimed_device *device = &claim->devices[i];
        if (is_in_request(device, request) && !strings_contain(&cards.uuids, device->uuid))
            strings_add(&cards.uuids, device->uuid);
    }
    return cards;
}

static json_t *cap_mounts(const struct kube_program *program)
{
    json_t *mounts = json_array();
    for (const char *const *file = kube_cap_files; *file; file++) {
        AUTO_FREE char *host_path = kube_cap_host_path(program, *file);
        json_array_append_new(mounts, json_pack("{so ss s[ssss]}", "hostPath",
                                                json_from_bytes(host_path), "containerPath", *file,
                                                "options", "ro", "nosuid", "nodev", "bind"));
    }
    return mounts;
}

/* Ends the names of a request's own variables, which no other request or claim replaces. */
static char *suffix_of(const struct kube_claim *claim, const char *request)
{
    return xasprintf("%016" PRIX64 "_%zu", bytes_hash(claim->uid, strlen(claim->uid)),
                     number_of(claim, request));
}

/* A container that names no request gets every request's device, and then the one for all. */
static void clear_single_requests(struct strings *variables, const struct kube_claim *claim,
                                  bool capped)
{
    for (size_t i = 0; i < claim->device_count; i++) {
        if (number_of(claim, claim->devices[i].request) != i)
            continue;
        AUTO_FREE char *suffix = suffix_of(claim, claim->devices[i].request);
        strings_addf(variables, CARDS_VARIABLE_PREFIX "%s=", suffix);
        if (capped)
            strings_addf(variables, CAP_VARIABLE_PREFIX "%s=", suffix);
    }
}

static json_t *device_of(const struct kube_claim *claim, const char *request,
                         const struct kube_program *program)
{
    AUTO(cards_clear) struct cards cards = cards_of(claim, request);
    AUTO_FREE char *uuids = strings_join(&cards.uuids, ",");
    AUTO_FREE char *cap_name = xasprintf("%s-%zu", claim->cap_name, number_of(claim, request));
    AUTO_FREE char *suffix = suffix_of(claim, request);
    AUTO_STRINGS struct strings variables = {0};
    strings_addf(&variables, "NVIDIA_VISIBLE_DEVICES=%s", claim->host_cdi ? "void" : uuids);
    strings_addf(&variables, "GPULOT_GPUS=%s", uuids);
    strings_addf(&variables, CARDS_VARIABLE_PREFIX "%s=%s", suffix, uuids);
    if (cards.portion_count)
        kube_share_variables(&variables, program, cards.portions, cards.portion_count, cap_name);
    bool capped = cards.portion_count && kube_shares_are_capped(program);
    for (size_t i = 0, count = variables.count; capped && i < count; i++) {
        if (string_starts(variables.items[i], CAP_VARIABLE "="))
            strings_addf(&variables, CAP_VARIABLE_PREFIX "%s%s", suffix,
                         variables.items[i] + strlen(CAP_VARIABLE));
    }
    if (string_equal(request, KUBE_ALL_REQUESTS))
        clear_single_requests(&variables, claim, capped);
    AUTO_FREE char *id = kube_cdi_id(claim, request);
    return json_pack("{ss s{so so*}}", "name", strchr(id, '=') + 1, "containerEdits", "env",
                     json_from_strings(&variables), "mounts", capped ? cap_mounts(program) : NULL);
}

json_t *kube_cdi_spec(const struct kube_claim *claim, const struct kube_program *program)
{
    json_t *devices = json_array();
    for (size_t i = 0; i < claim->device_count; i++) {
        if (number_of(claim, claim->devices[i].request) == i)
            json_array_append_new(devices, device_of(claim, claim->devices[i].request, program));
    }
    if (kube_cdi_has_all_requests(claim))
        json_array_append_new(devices, device_of(claim, KUBE_ALL_REQUESTS, program));
    return json_pack("{ss ss so}", "cdiVersion", "0.5.0", "kind", KUBE_CLAIM_KIND, "devices",
                     devices);
}

static char *path_of(const char *uid, const struct kube_program *program)
{
    return xasprintf("%s/" FILE_PREFIX "%s.json", program->options->cdi_folder, uid);
}

int kube_cdi_write(const struct kube_claim *claim, const struct kube_program *program,
                   struct error *err)
{
    AUTO_JSON json_t *spec = kube_cdi_spec(claim, program);
    AUTO_FREE char *text = json_compact(spec), *path = path_of(claim->uid, program);
    return file_replace(path, text, err);
}

int kube_cdi_remove(const char *uid, const struct kube_program *program, struct error *err)
{
    AUTO_FREE char *path = path_of(uid, program);
    return unlink(path) < 0 && errno != ENOENT ? error_errno(err, errno, "cannot remove %s", path)
                                               : 0;
}

/* JSON is YAML. A file that cannot be read has no devices for the runtime either. */
static void add_device_names(struct strings *names, const char *path, const char *kind)
{
    AUTO_TEXT struct text contents = {0};
    if (strstr(path, "/" FILE_PREFIX) || file_read(path, YAML_MAX_BYTES, &contents, NULL) < 0)
        return;
    AUTO_JSON json_t *spec = yaml_parse(text_get(&contents), &(struct error){0});
    if (!string_equal(json_get_string(json_object_get(yaml_value(spec), "kind"), "value", ""),
                      kind))
        return;
    size_t i;
    json_t *device;
    json_array_foreach (yaml_value(json_object_get(yaml_value(spec), "devices")), i, device)
        strings_add(names,
                    json_get_string(json_object_get(yaml_value(device), "name"), "value", ""));
}

bool kube_cdi_host_has_cards(const struct kube_claim *claim, const struct kube_options *options)
{
    const char *folders[] = {options->cdi_static_folder, options->cdi_folder};
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        AUTO_FREE char *pattern = xasprintf("%s/*.{json,yaml}", folders[i]);
        AUTO(globfree) glob_t files = {0};
        glob(pattern, GLOB_BRACE, NULL, &files);
        for (size_t j = 0; j < files.gl_pathc; j++)
            add_device_names(&names, files.gl_pathv[j], options->cdi_kind);
    }
    for (size_t i = 0; i < claim->device_count; i++) {
        if (!strings_contain(&names, claim->devices[i].uuid))
            return false;
    }
    return true;
}
