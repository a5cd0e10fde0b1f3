#include "kube/node/device_state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "kube/node/accounts.h"
#include "kube/node/pod_resources.h"
#include "plugin/drain.h"

#define ACCOUNTS_VERSION 1
#define ACCOUNTS_MAX_BYTES (16 << 20)

/* A host has one kubelet, and its plugin is one manager however it is started. */
#define PLUGIN_IDENTITY "gpulot-kube node"
#define WITHDRAWER_IDENTITY "gpulot-kube withdraw"

static char *own_folder(const struct kube_program *program)
{
    return xasprintf("%s/%s", program->options->state_folder, program->host->inventory_id);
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
    struct plugin_identity identity = {"gpulot-kube", MANAGER_KUBERNETES, PLUGIN_IDENTITY};
    if (plugin_cards_open(&state->cards, program->host, identity, state_folder, true, err) < 0)
        return -1;
    return load_accounts(state, err);
}

void kube_device_state_clear(struct kube_device_state *state)
{
    strings_clear(&state->logged);
    plugin_cards_clear(&state->cards);
    fd_close(&state->lock);
    json_decref(state->pod_resources);
    json_decref(state->accounts);
    kube_device_list_clear(&state->list);
}

static void claim_all(struct kube_device_state *state)
{
    for (size_t i = 0; i < state->list.count; i++) {
        struct kube_unit *unit = &state->list.units[i];
        struct error err = {0};
        if (plugin_cards_claim(&state->cards, unit->card_uuid, &err) < 0)
            kube_unit_fail(unit, err.text);
    }
    plugin_cards_commit_claims(&state->cards);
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

/* The kubelet counts each resource separately, and would grant a card again under a new name. */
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
    if (state->cards.node->driver_state != DRIVER_OK)
        strings_addf(&state->logged, "%s%s",
                     state->cards.node->driver_state == DRIVER_RELEASED
                         ? ""
                         : "the driver does not answer: ",
                     state->cards.node->driver_problem);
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

void kube_device_state_update(struct kube_device_state *state)
{
    const struct kube_program *program = state->program;
    kube_device_list_clear(&state->list);
    state->list =
        kube_device_list_make(state->cards.node, program->options, &program->config->kubernetes);
    claim_all(state);
    kube_pod_resources_visit(state->pod_resources, mark_leftover, state);
    log_changes(state);
}

int kube_device_state_drain(struct kube_program *program, struct error *err)
{
    AUTO_FREE char *folder = own_folder(program);
    return plugin_drain(folder, program->options->drain_reason, program->options->release, err);
}

int kube_device_state_resume(struct kube_program *program, struct error *err)
{
    AUTO_FREE char *folder = own_folder(program);
    return plugin_resume(folder, program->options->uuid, err);
}

int kube_device_state_withdraw(struct kube_program *program, struct error *err)
{
    AUTO_STRINGS struct strings report = {0};
    int result =
        plugin_cards_withdraw(program->host, MANAGER_KUBERNETES, WITHDRAWER_IDENTITY, &report, err);
    for (size_t i = 0; i < report.count; i++)
        puts(report.items[i]);
    if (result == 0 && !report.count)
        puts("No card was freed: none is claimed, or gpulot-kube node is still running.");
    return result;
}
