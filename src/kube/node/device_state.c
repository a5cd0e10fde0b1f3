#include "kube/node/device_state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "claim/claim.h"
#include "kube/node/accounts.h"
#include "kube/node/pod_resources.h"
#include "plugin/health_store.h"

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

static int load_accounts(struct kube_device_state *state, struct error *err)
{
    AUTO_FREE char *path = accounts_path(state->program);
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, ACCOUNTS_MAX_BYTES, &contents, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    AUTO_JSON json_t *document = json_loadb(text_get(&contents), contents.length, 0, NULL);
    if (json_get_integer(document, "version", 0) != ACCOUNTS_VERSION ||
        json_object_update(state->accounts, json_object_get(document, "pods")) < 0)
        return error_set(err, ERROR_INVALID,
                         "%s is damaged, or of a later version; remove it, and the accounts are "
                         "rebuilt from the running pods",
                         path);
    return 0;
}

int kube_device_state_save_accounts(const struct kube_device_state *state, struct error *err)
{
    AUTO_FREE char *path = accounts_path(state->program);
    AUTO_JSON json_t *document =
        json_pack("{si sO}", "version", ACCOUNTS_VERSION, "pods", state->accounts);
    AUTO_FREE char *text = json_compact(document);
    return file_replace(path, text, err);
}

int kube_device_state_open(struct kube_device_state *state, const struct kube_program *program,
                           struct error *err)
{
    AUTO_FREE char *folder = xasprintf("%s/device-plugins", program->options->kubelet_folder);
    *state = (struct kube_device_state){.program = program, .accounts = json_object()};
    state->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state->lock < 0)
        return error_errno(err, errno, "the kubelet's folder (--kubelet-dir) lacks %s", folder);
    if (flock(state->lock, LOCK_EX | LOCK_NB) < 0)
        return error_errno(err, errno, "another gpulot-kube node is using %s", folder);
    AUTO_FREE char *state_folder = own_folder(program);
    if (folder_make(state_folder, 0700, err) < 0)
        return error_wrap(err, "--state-dir");
    state->health = health_store_open(state_folder, "gpulot-kube", true, err);
    if (!state->health || load_accounts(state, err) < 0)
        return -1;
    state->claims = claims_open(program->host, MANAGER_KUBERNETES, PLUGIN_IDENTITY, err);
    return state->claims ? 0 : -1;
}

static void close_all(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    free(fds);
}

void kube_device_state_clear(struct kube_device_state *state)
{
    strings_clear(&state->logged);
    close_all(state->claim_fds, state->claim_count);
    claims_free(state->claims);
    health_store_free(state->health);
    fd_close(&state->lock);
    json_decref(state->pod_resources);
    json_decref(state->accounts);
    kube_device_list_clear(&state->list);
    node_free(state->node);
}

/* Every claim is made anew each time, so that they come back if their folder is cleaned out. */
static void claim_all(struct kube_device_state *state)
{
    int *before = TAKE(state->claim_fds);
    size_t count_before = state->claim_count;
    state->claim_count = 0;
    for (size_t i = 0; i < state->list.count; i++) {
        struct kube_unit *unit = &state->list.units[i];
        struct error err = {0};
        int fd = claim_stand(state->claims, unit->card_uuid, &err);
        if (fd < 0)
            kube_unit_fail(unit, err.text);
        else
            *ARRAY_PUSH(state->claim_fds, state->claim_count) = fd;
    }
    close_all(before, count_before);
}

static void keep_for(struct kube_device_list *list, const char *uuid, const char *pod,
                     enum kube_use unless)
{
    AUTO_FREE char *fault = xasprintf("pod %s still holds it as it was offered before", pod);
    for (size_t i = 0; i < list->count; i++) {
        if (string_equal(list->units[i].uuid, uuid) && list->units[i].use != unless)
            kube_unit_fail(&list->units[i], fault);
    }
}

/* The kubelet counts each resource apart, and would hand out a card again under a new name. */
static bool mark_leftover(const char *pod, const char *resource, const char *id, void *context)
{
    struct kube_device_state *state = context;
    if (strstr(id, KUBE_SLOT_MARK)) {
        AUTO_LOADS struct kube_loads loads = {0};
        kube_accounts_sum(state->accounts, pod, &loads);
        for (size_t i = 0; i < loads.count; i++)
            keep_for(&state->list, loads.cards[i].uuid, pod, KUBE_USE_SHARED);
    } else if (!kube_device_list_find(&state->list, resource, id)) {
        AUTO_FREE char *uuid = xstrndup(id, strcspn(id, ":"));
        keep_for(&state->list, uuid, pod, KUBE_USE_UNSET);
    }
    return false;
}

static void log_changes(struct kube_device_state *state)
{
    AUTO_STRINGS struct strings before = state->logged;
    state->logged = (struct strings){0};
    if (state->node->driver_state != DRIVER_OK)
        strings_addf(&state->logged, "the driver does not answer: %s", state->node->driver_problem);
    else if (!state->list.count)
        strings_add(&state->logged, "there is no card to offer");
    for (size_t i = 0; i < state->list.count; i++) {
        const struct kube_unit *unit = &state->list.units[i];
        strings_addf(&state->logged, "%s is %s%s", unit->uuid,
                     *unit->fault ? "unhealthy: " : "healthy", unit->fault);
    }
    for (size_t i = 0; i < state->logged.count; i++) {
        if (!strings_contain(&before, state->logged.items[i]))
            log_notice("%s", state->logged.items[i]);
    }
}

void kube_device_state_read(struct kube_device_state *state, struct node *node)
{
    if (node) {
        node_free(state->node);
        state->node = node;
    }
    health_store_review(state->health, state->node);
}

void kube_device_state_update(struct kube_device_state *state)
{
    const struct kube_program *program = state->program;
    kube_device_list_clear(&state->list);
    state->list =
        kube_device_list_make(state->node, program->options, &program->config->kubernetes);
    claim_all(state);
    kube_pod_resources_visit(state->pod_resources, mark_leftover, state);
    log_changes(state);
}

int kube_device_state_resume(struct kube_program *program, struct error *err)
{
    AUTO_FREE char *folder = own_folder(program);
    return health_store_resume(folder, program->options->uuid, err);
}

int kube_device_state_withdraw(struct kube_program *program, struct error *err)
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
