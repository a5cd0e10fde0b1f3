#include "kube/node/stock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "claim/claim.h"
#include "kube/node/accounts.h"
#include "kube/node/holdings.h"
#include "ward/ward.h"

#define ACCOUNTS_VERSION 1
#define ACCOUNTS_MAX_BYTES (16 << 20)

/* A host has one kubelet, and its plugin is one manager however it is started. */
#define PLUGIN_IDENTITY "gpulot-kube node"
#define WITHDRAWER_IDENTITY "gpulot-kube withdraw"

static char *own_folder(const struct kube_program *program)
{
    return xasprintf("%s/%s", program->options->state_folder, program->host->world);
}

static char *accounts_path(const struct kube_program *program)
{
    AUTO_FREE char *folder = own_folder(program);
    return xasprintf("%s/accounts.json", folder);
}

static int load_accounts(struct kube_stock *stock, struct error *err)
{
    AUTO_FREE char *path = accounts_path(stock->program);
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, ACCOUNTS_MAX_BYTES, &contents, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    AUTO_JSON json_t *document = json_loadb(text_get(&contents), contents.length, 0, NULL);
    if (json_get_integer(document, "version", 0) != ACCOUNTS_VERSION ||
        json_object_update(stock->accounts, json_object_get(document, "pods")) < 0)
        return error_set(err, ERROR_INVALID,
                         "%s is damaged, or of a later version; remove it, and the accounts are "
                         "rebuilt from the running pods",
                         path);
    return 0;
}

int kube_stock_save_accounts(const struct kube_stock *stock, struct error *err)
{
    AUTO_FREE char *path = accounts_path(stock->program);
    AUTO_JSON json_t *document =
        json_pack("{si sO}", "version", ACCOUNTS_VERSION, "pods", stock->accounts);
    AUTO_FREE char *text = json_compact(document);
    return file_replace(path, text, err);
}

int kube_stock_open(struct kube_stock *stock, const struct kube_program *program, struct error *err)
{
    AUTO_FREE char *folder = xasprintf("%s/device-plugins", program->options->kubelet_folder);
    *stock = (struct kube_stock){.program = program, .accounts = json_object()};
    stock->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (stock->lock < 0)
        return error_errno(err, errno, "the kubelet's folder (--kubelet-dir) lacks %s", folder);
    if (flock(stock->lock, LOCK_EX | LOCK_NB) < 0)
        return error_errno(err, errno, "another gpulot-kube node is using %s", folder);
    AUTO_FREE char *state = own_folder(program);
    if (folder_make(state, 0700, err) < 0)
        return error_wrap(err, "--state-dir");
    stock->ward = ward_open(state, "gpulot-kube", true, err);
    if (!stock->ward || load_accounts(stock, err) < 0)
        return -1;
    stock->claims = claims_open(program->host, MANAGER_KUBERNETES, PLUGIN_IDENTITY, err);
    return stock->claims ? 0 : -1;
}

static void close_all(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    free(fds);
}

void kube_stock_clear(struct kube_stock *stock)
{
    strings_clear(&stock->said);
    close_all(stock->claim_fds, stock->claim_count);
    claims_free(stock->claims);
    ward_free(stock->ward);
    fd_close(&stock->lock);
    json_decref(stock->holdings);
    json_decref(stock->accounts);
    kube_offer_clear(&stock->offer);
    node_free(stock->node);
}

/* Every claim is made anew each time, so that they come back if their folder is cleaned out. */
static void claim_all(struct kube_stock *stock)
{
    int *before = TAKE(stock->claim_fds);
    size_t count_before = stock->claim_count;
    stock->claim_count = 0;
    for (size_t i = 0; i < stock->offer.count; i++) {
        struct kube_unit *unit = &stock->offer.units[i];
        struct error err = {0};
        int fd = claim_stand(stock->claims, unit->card_uuid, &err);
        if (fd < 0)
            kube_unit_fail(unit, err.text);
        else
            *ARRAY_PUSH(stock->claim_fds, stock->claim_count) = fd;
    }
    close_all(before, count_before);
}

static void keep_for(struct kube_offer *offer, const char *uuid, const char *pod,
                     enum kube_use unless)
{
    AUTO_FREE char *fault = xasprintf("pod %s still holds it as it was offered before", pod);
    for (size_t i = 0; i < offer->count; i++) {
        if (string_equal(offer->units[i].uuid, uuid) && offer->units[i].use != unless)
            kube_unit_fail(&offer->units[i], fault);
    }
}

/* The kubelet counts each resource apart, and would hand out a card again under a new name. */
static bool mark_leftover(const char *pod, const char *resource, const char *id, void *context)
{
    struct kube_stock *stock = context;
    if (strstr(id, KUBE_SLOT_MARK)) {
        AUTO_LOADS struct kube_loads loads = {0};
        kube_accounts_sum(stock->accounts, pod, &loads);
        for (size_t i = 0; i < loads.count; i++)
            keep_for(&stock->offer, loads.cards[i].uuid, pod, KUBE_USE_SHARED);
    } else if (!kube_offer_find(&stock->offer, resource, id)) {
        AUTO_FREE char *uuid = xstrndup(id, strcspn(id, ":"));
        keep_for(&stock->offer, uuid, pod, KUBE_USE_UNSET);
    }
    return false;
}

static void log_changes(struct kube_stock *stock)
{
    AUTO_STRINGS struct strings before = stock->said;
    stock->said = (struct strings){0};
    if (stock->node->driver_state != DRIVER_OK)
        strings_addf(&stock->said, "the driver does not answer: %s", stock->node->driver_problem);
    else if (!stock->offer.count)
        strings_add(&stock->said, "there is no card to offer");
    for (size_t i = 0; i < stock->offer.count; i++) {
        const struct kube_unit *unit = &stock->offer.units[i];
        strings_addf(&stock->said, "%s is %s%s", unit->uuid,
                     *unit->fault ? "unhealthy: " : "healthy", unit->fault);
    }
    for (size_t i = 0; i < stock->said.count; i++) {
        if (!strings_contain(&before, stock->said.items[i]))
            log_notice("%s", stock->said.items[i]);
    }
}

void kube_stock_read(struct kube_stock *stock, struct node *node)
{
    if (node) {
        node_free(stock->node);
        stock->node = node;
    }
    ward_review(stock->ward, stock->node);
}

void kube_stock_update(struct kube_stock *stock)
{
    const struct kube_program *program = stock->program;
    kube_offer_clear(&stock->offer);
    stock->offer = kube_offer_make(stock->node, program->options, &program->config->kubernetes);
    claim_all(stock);
    kube_holdings_visit(stock->holdings, mark_leftover, stock);
    log_changes(stock);
}

int kube_stock_resume(struct kube_program *program, struct error *err)
{
    AUTO_FREE char *folder = own_folder(program);
    return ward_resume(folder, program->options->uuid, err);
}

int kube_stock_withdraw(struct kube_program *program, struct error *err)
{
    struct claims *claims =
        claims_open(program->host, MANAGER_KUBERNETES, WITHDRAWER_IDENTITY, err);
    AUTO_STRINGS struct strings freed = {0};
    int result = claims ? claims_withdraw(claims, &freed, err) : -1;
    claims_free(claims);
    strings_sort(&freed);
    for (size_t i = 0; i < freed.count; i++)
        printf("Freed %s.\n", freed.items[i]);
    if (result == 0 && !freed.count)
        puts("No card was freed: none is claimed, or gpulot-kube node is still running.");
    return result;
}
