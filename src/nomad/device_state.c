#include "nomad/device_state.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "claim/claim.h"
#include "nomad/state.h"
#include "plugin/health_store.h"

struct held_claims {
    int *fds;
    size_t count;
};

struct device_state {
    const struct options *options;
    enum device_state_mode mode;
    char *folder;
    int lock;

    struct layout layout;
    struct strings stored_uuids;
    struct error unsaved; /* why the disk is behind `layout`, or ERROR_NONE */

    struct health_store *health;
    struct claims *claims;
    struct held_claims held;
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
    state->health =
        health_store_open(state->folder, "gpulot-nomad", state->mode == DEVICE_STATE_OWNER, err);
    if (!state->health)
        return -1;
    state->claims = claims_open(host, MANAGER_NOMAD, state->folder, err);
    return state->claims ? 0 : -1;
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

static void held_claims_clear(struct held_claims *held)
{
    for (size_t i = 0; i < held->count; i++)
        close(held->fds[i]);
    free(held->fds);
}

void device_state_free(struct device_state *state)
{
    if (!state)
        return;
    device_list_clear(&state->list);
    held_claims_clear(&state->held);
    claims_free(state->claims);
    health_store_free(state->health);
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
        return claim_check(state->claims, entry->card_uuid, err);
    if (!strings_contain(&state->stored_uuids, entry->uuid))
        return error_set(err, ERROR_SYSTEM, "its group cannot be stored: %s", state->unsaved.text);
    int fd = claim_stand(state->claims, entry->card_uuid, err);
    if (fd < 0)
        return -1;
    *ARRAY_PUSH(state->held.fds, state->held.count) = fd;
    return 0;
}

const struct device_list *device_state_update(struct device_state *state, struct node *node)
{
    device_list_clear(&state->list);
    health_store_review(state->health, node);
    bool behind = layout_update(&state->layout, state->options, node) || state->unsaved.kind;
    if (behind && state->mode == DEVICE_STATE_OWNER &&
        state_save(state->folder, &state->layout, &state->unsaved) == 0)
        mark_stored(state);

    /* Every claim is made anew each time, so that they come back if their folder is cleaned out. */
    struct held_claims before = state->held;
    state->held = (struct held_claims){0};
    state->list = device_list_make(&state->layout, state->options, node, admit, state);
    held_claims_clear(&before);
    return &state->list;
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

    struct claims *claims = claims_open(host, MANAGER_NOMAD, folder, err);
    AUTO_STRINGS struct strings freed = {0};
    int result = claims ? claims_withdraw(claims, &freed, err) : -1;
    claims_free(claims);
    strings_sort(&freed);
    for (size_t i = 0; i < freed.count; i++)
        strings_addf(report, "Freed %s.", freed.items[i]);
    if (result < 0)
        return -1;

    result = state_remove(folder, err);
    if (result < 0 && err->kind != ERROR_NOT_FOUND)
        return -1;
    strings_addf(report,
                 result < 0 ? "No grouping was stored in %s." : "Forgot the grouping in %s.",
                 folder);
    return 0;
}
