#include "cluster/agent/identity.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "cluster/proto/membership.h"
#include "store/loss.h"

#define NAMESPACE "membership"
#define PAST_INSTANCES 32

/* The value is the host's name, and then the UUIDs of its cards. */
static int check_cards(const struct agent *a, struct error *err)
{
    const struct node *node = a->node->inventory;
    AUTO_TEXT struct text stored = {0};
    AUTO_STRINGS struct strings words = {0};
    if (store_kv_get(a->node->store, NAMESPACE, "cards", &stored, err) < 0)
        return -1;
    strings_split(&words, text_get(&stored), ' ');
    bool any_known = false, any_new = false;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (*gpu->uuid && gpu->health != HEALTH_LOST)
            *(strings_contain(&words, gpu->uuid) ? &any_known : &any_new) = true;
    }
    if (words.count < 2 || !string_equal(words.items[0], node->name) || any_known || !any_new)
        return 0;
    return error_set(
        err, ERROR_REFUSED,
        "this is a copy of the host %s: it has none of that host's cards. " CLONE_REMEDY,
        node->name);
}

int identity_present(struct agent *a, struct strings *operands, struct error *err)
{
    struct store *store = a->node->store;
    if (!a->node->inventory)
        return 0;
    AUTO_TEXT struct text stored = {0};
    if ((!a->joining && check_cards(a, err) < 0) ||
        store_kv_get(store, NAMESPACE, "instances", &stored, err) < 0)
        return -1;
    AUTO_STRINGS struct strings past = {0}, ids = {0};
    strings_split(&past, text_get(&stored), ',');
    strings_add(&ids, a->setup.instance_id);
    for (size_t i = 0; i < past.count && ids.count < PAST_INSTANCES; i++) {
        if (*past.items[i] && !strings_contain(&ids, past.items[i]))
            strings_add(&ids, past.items[i]);
    }
    /* The database must never have an id that a power cut could make us forget. */
    AUTO_FREE char *list = strings_join(&ids, ",");
    if (!string_equal(list, text_get(&stored)) &&
        (store_kv_put(store, NAMESPACE, "instances", list, err) < 0 || store_sync(store, err) < 0))
        return -1;
    strings_add(operands, a->setup.store_identity);
    strings_addf(operands, "%s%s", list, a->joining ? "," ANY_INSTANCE : "");
    return 1;
}

void identity_confirm(struct agent *a)
{
    const struct node *node = a->node->inventory;
    AUTO_TEXT struct text cards = {0};
    text_add(&cards, node->name);
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (*gpu->uuid)
            text_addf(&cards, " %s", gpu->uuid);
    }
    a->joining = false;
    IGNORE(store_kv_put(a->node->store, NAMESPACE, "cards", cards.data, NULL));
}

void identity_renounce(struct agent *a)
{
    a->joining = false;
    IGNORE(store_kv_put(a->node->store, NAMESPACE, "instances", NULL, NULL));
}

int identity_forget_cards(struct agent *a, struct error *err)
{
    return store_kv_put(a->node->store, NAMESPACE, "cards", NULL, err);
}

int identity_note_lost_membership(struct agent *a, struct error *err)
{
    AUTO_TEXT struct text cards = {0};
    if (store_kv_get(a->node->store, NAMESPACE, "cards", &cards, err) < 0)
        return -1;
    if (!cards.length)
        return 0;
    struct store_loss loss = {
        clock_wall_ms(),
        .text = "cluster.json was found missing from the state folder, so this host is no longer "
                "in its cluster; 'gpulot cluster join URL' puts it back"};
    log_notice("%s", loss.text);
    return store_loss_write(a->node->store, &loss, err) < 0 ? -1 : identity_forget_cards(a, err);
}
