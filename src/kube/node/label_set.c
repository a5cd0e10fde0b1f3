#include "kube/node/label_set.h"

#include <inttypes.h>

#include "base/text.h"
#include "inventory/label_text.h"
#include "kube/common/object.h"

#define OWNED_VERSION 1

/* Only where labels_make describes the family. NULL removes the label. */
static void amend(json_t *labels, const char *family, const char *name, const char *value)
{
    AUTO_FREE char *key = xasprintf("%s.%s", family, name);
    if (value && json_object_get(labels, key))
        json_object_set_new(labels, key, json_string(value));
    else
        json_object_del(labels, key);
}

static void add_time_slicing(json_t *labels, const struct kube_device_list *list,
                             const struct kube_unit *sliced)
{
    const char *family = sliced->family;
    for (size_t i = 0; i < list->count; i++) {
        const struct kube_unit *unit = &list->units[i];
        if (string_equal(unit->family, family) &&
            (unit->use != sliced->use || unit->copies != sliced->copies)) {
            amend(labels, family, "sharing-strategy", "mixed");
            amend(labels, family, "replicas", NULL);
            return;
        }
    }
    AUTO_FREE char *replicas = xasprintf("%" PRId64, sliced->copies);
    AUTO_FREE char *product_key = xasprintf("%s.product", family);
    amend(labels, family, "sharing-strategy", "time-slicing");
    amend(labels, family, "replicas", replicas);
    if (string_equal(sliced->resource, family))
        amend(labels, family, "product",
              label_text_make(json_get_string(labels, product_key, ""), "-SHARED").text);
}

json_t *kube_labels_make(const struct node *node, enum mig_strategy strategy,
                         const struct kube_device_list *list)
{
    AUTO_STRINGS struct strings lines = {0}, families = {0};
    labels_make(node, strategy, &lines);
    json_t *labels = json_object();
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i], *key = strsep(&value, "=");
        json_object_set_new(labels, key, json_string(value));
    }
    for (size_t i = 0; i < list->count; i++) {
        const struct kube_unit *unit = &list->units[i];
        if (unit->use != KUBE_USE_TIME_SLICED || strings_contain(&families, unit->family))
            continue;
        strings_add(&families, unit->family);
        add_time_slicing(labels, list, unit);
    }
    return labels;
}

static struct strings sorted_keys(json_t *labels)
{
    struct strings keys = {0};
    for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
        strings_add(&keys, json_object_iter_key(at));
    strings_sort(&keys);
    return keys;
}

char *kube_labels_text(json_t *labels)
{
    AUTO_STRINGS struct strings keys = sorted_keys(labels);
    AUTO_TEXT struct text text = {0};
    for (size_t i = 0; i < keys.count; i++)
        text_addf(&text, "%s=%s\n", keys.items[i], json_get_string(labels, keys.items[i], ""));
    return text_take(&text);
}

json_t *kube_labels_patch(json_t *labels, const json_t *object)
{
    const json_t *present = kube_field(object, "metadata", "labels");
    const char *recorded = kube_annotation(object, KUBE_OWNED_LABELS_KEY);
    AUTO_JSON json_t *record = json_loads(recorded, 0, NULL);
    AUTO_STRINGS struct strings owned = {0}, keys = sorted_keys(labels);
    json_to_strings(json_object_get(record, "keys"), &owned);

    AUTO_JSON json_t *changes = json_object();
    for (size_t i = 0; i < owned.count; i++) {
        if (!json_object_get(labels, owned.items[i]))
            json_object_set_new(changes, owned.items[i], json_null());
    }
    for (size_t i = 0; i < keys.count; i++) {
        json_t *value = json_object_get(labels, keys.items[i]);
        if (!json_equal(value, json_object_get(present, keys.items[i])))
            json_object_set(changes, keys.items[i], value);
    }
    AUTO_JSON json_t *new_record =
        json_pack("{si so}", "version", OWNED_VERSION, "keys", json_from_strings(&keys));
    AUTO_FREE char *text = json_compact(new_record);
    if (!json_object_size(changes) && string_equal(text, recorded))
        return NULL;
    return json_pack("{s{sO s{ss}}}", "metadata", "labels", changes, "annotations",
                     KUBE_OWNED_LABELS_KEY, text);
}

json_t *kube_labels_removal(const json_t *object)
{
    AUTO_JSON json_t *none = json_object();
    AUTO_JSON json_t *patch = kube_labels_patch(none, object);
    return json_pack("{s{sO* s{sn}}}", "metadata", "labels",
                     kube_field(patch, "metadata", "labels"), "annotations", KUBE_OWNED_LABELS_KEY);
}
