#include "nomad/device_state.h"

#include "base/alloc.h"
#include "base/file.h"
#include "nomad/state.h"
#include "plugin/cards.h"

struct device_state {
    const struct options *options;
    enum device_state_mode mode;
    char *folder;
    int lock;

    struct layout layout;
    struct strings stored_uuids;
    struct error unsaved; /* why the disk is behind `layout`, or ERROR_NONE */

    struct plugin_cards cards;
    struct device_list list;
};

static void mark_stored(struct device_state *state)
{
    strings_clear(&state->stored_uuids);
    for (size_t i = 0; i < state->layout.entry_count; i++)
        strings_add(&state->stored_uuids, state->layout.entries[i].uuid);
    state->unsaved.kind = ERROR_NONE;
}

static int load(struct device_state *state, struct error *err)
{
    struct error cause = {0};
    if (state_load(state->folder, &state->layout, &cause) < 0)
        return cause.kind != ERROR_INVALID
                   ? error_set(err, cause.kind, "%s", cause.text)
                   : error_set(err, cause.kind, "%s; to start anew, " HOW_TO_REGROUP, cause.text);
    if (layout_check(&state->layout, state->options, &cause) < 0)
        return error_set(err, cause.kind,
                         "%s (as stored in %s), and Nomad would lose count of the cards in use; "
                         "first " HOW_TO_REGROUP,
                         cause.text, state->folder);
    mark_stored(state);
    return 0;
}

static int prepare(struct device_state *state, const struct host_identity *host, struct error *err)
{
    state->folder = state_folder(host, state->options, err);
    if (!state->folder)
        return -1;
    if (state->mode == DEVICE_STATE_OWNER) {
        state->lock = state_lock(state->folder, err);
        if (state->lock < 0)
            return -1;
    }
    if (state->mode != DEVICE_STATE_FRESH && load(state, err) < 0)
        return -1;
    struct plugin_identity identity = {"gpulot-nomad", MANAGER_NOMAD, state->folder};
    return plugin_cards_open(&state->cards, host, identity, state->folder,
                             state->mode == DEVICE_STATE_OWNER, err);
}

struct device_state *device_state_open(const struct host_identity *host,
                                       const struct options *options, enum device_state_mode mode,
                                       struct error *err)
{
    struct device_state *state = xcalloc(1, sizeof *state);
    *state = (struct device_state){.options = options, .mode = mode, .lock = -1};
    if (prepare(state, host, err) == 0)
        return state;
    device_state_free(state);
    return NULL;
}

void device_state_free(struct device_state *state)
{
    if (!state)
        return;
    device_list_clear(&state->list);
    plugin_cards_clear(&state->cards);
    strings_clear(&state->stored_uuids);
    layout_clear(&state->layout);
    fd_close(&state->lock);
    free(state->folder);
    free(state);
}

static int admit(const struct layout_entry *entry, void *context, struct error *err)
{
    struct device_state *state = context;
    if (state->mode != DEVICE_STATE_OWNER)
        return claim_check(state->cards.claims, entry->card_uuid, err);
    if (!strings_contain(&state->stored_uuids, entry->uuid))
        return error_set(err, ERROR_SYSTEM, "its group cannot be stored: %s", state->unsaved.text);
    return plugin_cards_claim(&state->cards, entry->card_uuid, err);
}

const struct device_list *device_state_update(struct device_state *state, struct node *scan)
{
    device_list_clear(&state->list);
    plugin_cards_update(&state->cards, scan);
    const struct node *node = state->cards.node;
    bool behind = layout_update(&state->layout, state->options, node) || state->unsaved.kind;
    if (behind && state->mode == DEVICE_STATE_OWNER &&
        state_save(state->folder, &state->layout, &state->unsaved) == 0)
        mark_stored(state);
    state->list = device_list_make(&state->layout, state->options, node, admit, state);
    plugin_cards_commit_claims(&state->cards);
    return &state->list;
}

const struct node *device_state_node(const struct device_state *state)
{
    return state->cards.node;
}

struct health_store *device_state_health(const struct device_state *state)
{
    return state->cards.health;
}

int device_state_withdraw(const struct host_identity *host, const struct options *options,
                          struct strings *report, struct error *err)
{
    AUTO_FREE char *folder = state_folder(host, options, err);
    if (!folder)
        return -1;
    AUTO_CLOSE int lock = state_lock(folder, err);
    if (lock < 0)
        return err->kind == ERROR_BUSY ? error_wrap(err, "stop the Nomad agent first") : -1;

    if (plugin_cards_withdraw(host, MANAGER_NOMAD, folder, report, err) < 0)
        return -1;

    int result = state_remove(folder, err);
    if (result < 0 && err->kind != ERROR_NOT_FOUND)
        return -1;
    strings_addf(report,
                 result < 0 ? "No grouping was stored in %s." : "Forgot the grouping in %s.",
                 folder);
    return 0;
}
