#include "nomad/stock.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "claim/claim.h"
#include "nomad/state.h"
#include "ward/ward.h"

struct held_claims {
    int *fds;
    size_t count;
};

struct stock {
    const struct options *options;
    enum stock_mode mode;
    char *folder;
    int lock;

    struct layout layout;
    struct strings stored_uuids;
    struct error unsaved; /* why the disk is behind `layout`, or ERROR_NONE */

    struct ward *ward;
    struct claims *claims;
    struct held_claims held;
    struct offer offer;
};

static void note_stored(struct stock *stock)
{
    strings_clear(&stock->stored_uuids);
    for (size_t i = 0; i < stock->layout.member_count; i++)
        strings_add(&stock->stored_uuids, stock->layout.members[i].uuid);
    stock->unsaved.kind = ERROR_NONE;
}

static int load(struct stock *stock, struct error *err)
{
    struct error cause = {0};
    if (state_load(stock->folder, &stock->layout, &cause) < 0)
        return cause.kind != ERROR_INVALID
                   ? error_set(err, cause.kind, "%s", cause.text)
                   : error_set(err, cause.kind, "%s; to start anew, " HOW_TO_REGROUP, cause.text);
    if (layout_check(&stock->layout, stock->options, &cause) < 0)
        return error_set(err, cause.kind,
                         "%s (as stored in %s), and Nomad would lose count of the cards in use; "
                         "first " HOW_TO_REGROUP,
                         cause.text, stock->folder);
    note_stored(stock);
    return 0;
}

static int prepare(struct stock *stock, const struct host_identity *host, struct error *err)
{
    stock->folder = state_folder(host, stock->options, err);
    if (!stock->folder)
        return -1;
    if (stock->mode == STOCK_KEEP) {
        stock->lock = state_lock(stock->folder, err);
        if (stock->lock < 0)
            return -1;
    }
    if (stock->mode != STOCK_AFRESH && load(stock, err) < 0)
        return -1;
    stock->ward = ward_open(stock->folder, "gpulot-nomad", stock->mode == STOCK_KEEP, err);
    if (!stock->ward)
        return -1;
    stock->claims = claims_open(host, MANAGER_NOMAD, stock->folder, err);
    return stock->claims ? 0 : -1;
}

struct stock *stock_open(const struct host_identity *host, const struct options *options,
                         enum stock_mode mode, struct error *err)
{
    struct stock *stock = xcalloc(1, sizeof *stock);
    *stock = (struct stock){.options = options, .mode = mode, .lock = -1};
    if (prepare(stock, host, err) == 0)
        return stock;
    stock_free(stock);
    return NULL;
}

static void held_claims_clear(struct held_claims *held)
{
    for (size_t i = 0; i < held->count; i++)
        close(held->fds[i]);
    free(held->fds);
}

void stock_free(struct stock *stock)
{
    if (!stock)
        return;
    offer_clear(&stock->offer);
    held_claims_clear(&stock->held);
    claims_free(stock->claims);
    ward_free(stock->ward);
    strings_clear(&stock->stored_uuids);
    layout_clear(&stock->layout);
    fd_close(&stock->lock);
    free(stock->folder);
    free(stock);
}

static int admit(const struct member *member, void *context, struct error *err)
{
    struct stock *stock = context;
    if (stock->mode != STOCK_KEEP)
        return claim_check(stock->claims, member->card_uuid, err);
    if (!strings_contain(&stock->stored_uuids, member->uuid))
        return error_set(err, ERROR_SYSTEM, "its group cannot be stored: %s", stock->unsaved.text);
    int fd = claim_stand(stock->claims, member->card_uuid, err);
    if (fd < 0)
        return -1;
    *ARRAY_PUSH(stock->held.fds, stock->held.count) = fd;
    return 0;
}

const struct offer *stock_update(struct stock *stock, struct node *node)
{
    offer_clear(&stock->offer);
    ward_review(stock->ward, node);
    bool behind = layout_update(&stock->layout, stock->options, node) || stock->unsaved.kind;
    if (behind && stock->mode == STOCK_KEEP &&
        state_save(stock->folder, &stock->layout, &stock->unsaved) == 0)
        note_stored(stock);

    /* Every claim is made anew each time, so that they come back if their folder is cleaned out. */
    struct held_claims before = stock->held;
    stock->held = (struct held_claims){0};
    stock->offer = offer_make(&stock->layout, stock->options, node, admit, stock);
    held_claims_clear(&before);
    return &stock->offer;
}

int stock_withdraw(const struct host_identity *host, const struct options *options,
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
