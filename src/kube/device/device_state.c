#include "kube/device/device_state.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "kube/device/cap_files.h"
#include "kube/device/holders.h"
#include "plugin/drain.h"

#define STORED_VERSION 1
#define STORED_MAX_BYTES (16 << 20)

/* The file is {"version": 1, KEY: {...}}. */
struct stored_file {
    const char *name, *key;
    const char *remedy; /* if it cannot be read */
};

static const struct stored_file accounts_file = {
    "accounts.json", "pods", "remove it, and the accounts are rebuilt from the running pods"};
static const struct stored_file prepared_file = {"prepared.json", "claims",
                                                 "drain the node, and then remove it"};

/* A host has one kubelet, and its plugin is one manager however it is started. */
#define PLUGIN_IDENTITY "gpulot-kube node"
#define WITHDRAWER_IDENTITY "gpulot-kube withdraw"

static char *own_folder(const struct kube_program *program)
{
    return xasprintf("%s/%s", program->options->state_folder, program->host->inventory_id);
}

static char *stored_path(const struct kube_program *program, const struct stored_file *file)
{
    AUTO_FREE char *folder = own_folder(program);
    return xasprintf("%s/%s", folder, file->name);
}

static int refuse_stored(const struct kube_program *program, const struct stored_file *file,
                         struct error *err)
{
    AUTO_FREE char *path = stored_path(program, file);
    return error_set(err, ERROR_INVALID, "%s is damaged, or of a later version; %s", path,
                     file->remedy);
}

/* Adds the members of the file's object, if there is a file. */
static int load(const struct kube_program *program, const struct stored_file *file, json_t *object,
                struct error *err)
{
    AUTO_FREE char *path = stored_path(program, file);
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, STORED_MAX_BYTES, &contents, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    AUTO_JSON json_t *document = json_loadb(text_get(&contents), contents.length, 0, NULL);
    if (json_get_integer(document, "version", 0) != STORED_VERSION ||
        json_object_update(object, json_object_get(document, file->key)) < 0)
        return refuse_stored(program, file, err);
    return 0;
}

static int save(const struct kube_program *program, const struct stored_file *file, json_t *object,
                struct error *err)
{
    AUTO_FREE char *path = stored_path(program, file);
    AUTO_JSON json_t *document = json_pack("{si sO}", "version", STORED_VERSION, file->key, object);
    AUTO_FREE char *text = json_compact(document);
    return file_replace(path, text, err);
}

int kube_device_state_save_accounts(const struct kube_device_state *state, struct error *err)
{
    return save(state->program, &accounts_file, state->accounts, err);
}

int kube_device_state_save_prepared(const struct kube_device_state *state, struct error *err)
{
    AUTO_JSON json_t *claims = kube_prepared_to_json(&state->prepared);
    return save(state->program, &prepared_file, claims, err);
}

int kube_device_state_open(struct kube_device_state *state, const struct kube_program *program,
                           struct error *err)
{
    const char *socket = program->options->kubelet_socket;
    char *folder = xstrndup(socket, (size_t)MAX(strrchr(socket, '/') - socket, 1));
    *state = (struct kube_device_state){
        .program = program, .accounts = json_object(), .plugin_folder = folder};
    state->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state->lock < 0)
        return error_errno(err, errno,
                           "the kubelet's folder (--kubelet-dir or --kubelet-socket) lacks %s",
                           folder);
    if (flock(state->lock, LOCK_EX | LOCK_NB) < 0)
        return error_errno(err, errno, "another gpulot-kube node is using %s", folder);
    AUTO_FREE char *state_folder = own_folder(program);
    if (folder_make(state_folder, 0700, err) < 0)
        return error_wrap(err, "--state-dir");
    struct plugin_identity identity = {"gpulot-kube", MANAGER_KUBERNETES, PLUGIN_IDENTITY};
    if (plugin_cards_open(&state->cards, program->host, identity, state_folder, true, err) < 0)
        return -1;
    AUTO_JSON json_t *claims = json_object();
    if (load(program, &accounts_file, state->accounts, err) < 0 ||
        load(program, &prepared_file, claims, err) < 0)
        return -1;
    if (kube_prepared_from_json(&state->prepared, claims, NULL) < 0)
        return refuse_stored(program, &prepared_file, err);
    return 0;
}

void kube_device_state_clear(struct kube_device_state *state)
{
    strings_clear(&state->logged);
    plugin_cards_clear(&state->cards);
    fd_close(&state->lock);
    json_decref(state->pod_resources);
    json_decref(state->accounts);
    kube_prepared_clear(&state->prepared);
    kube_pods_clear(&state->pods);
    kube_checkpoint_clear(&state->checkpoint);
    free(state->plugin_folder);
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

static void log_changes(struct kube_device_state *state, struct strings *changes)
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
        if (strings_contain(&before, state->logged.items[i]))
            continue;
        log_notice("%s", state->logged.items[i]);
        strings_add(changes, state->logged.items[i]);
    }
}

static struct kube_holders holders_of(const struct kube_device_state *state)
{
    return (struct kube_holders){.config = &state->program->config->kubernetes,
                                 .node = state->cards.node,
                                 .pod_resources = state->pod_resources,
                                 .accounts = state->accounts,
                                 .pods = &state->pods,
                                 .prepared = &state->prepared,
                                 .device_resources = &state->checkpoint.resources};
}

bool kube_device_state_is_in_use(const struct kube_device_state *state)
{
    struct kube_holders holders = holders_of(state);
    return !state->pod_resources || kube_holders_exist(&holders);
}

void kube_device_state_update(struct kube_device_state *state, struct strings *changes)
{
    const struct kube_program *program = state->program;
    kube_device_list_clear(&state->list);
    state->list =
        kube_device_list_make(state->cards.node, program->options, &program->config->kubernetes);
    claim_all(state);
    if (kube_device_list_may_share(&program->config->kubernetes))
        kube_checkpoint_update(&state->checkpoint, state->plugin_folder);
    struct kube_holders holders = holders_of(state);
    kube_holders_mark(&holders, &state->list);
    log_changes(state, changes);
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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int kube_device_state_erase(struct kube_program *program, struct error *err)
{
    AUTO_FREE char *folder = own_folder(program);
    kube_cap_files_remove(program);
    if (nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) != 0)
        return error_errno(err, errno, "cannot remove %s", folder);
    return kube_device_state_withdraw(program, err);
}
