/* The check of the daemon's store. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/output.h"
#include "doctor/checks.h"
#include "state/state.h"
#include "store/sqlite_file.h"

#define LOSS_REMEDY                                                                               \
    "submit again what was lost, and 'gpulot release' the held jobs that have not run; see 'man " \
    "gpulotd' on backups"

/* Only a store that is known to be damaged may be given up. */
static void report_failure(struct context *context, const struct error *err)
{
    const char *remedy = strstr(err->text, "; " STORE_REMEDY);
    if (remedy)
        context_report(context, LEVEL_ERROR, "stop gpulotd; then " STORE_REMEDY, "%.*s",
                       (int)(remedy - err->text), err->text);
    else if (err->kind == ERROR_REFUSED)
        context_report(context, LEVEL_ERROR, "install that release again", "%s", err->text);
    else
        context_report(context, LEVEL_ERROR, "leave the store in place, mend that, and check again",
                       "the store could not be checked: %s", err->text);
}

static const char *ask_daemon(struct context *context)
{
    struct error err;
    AUTO_JSON json_t *reply = context_ask_daemon(context, "check_store", &err);
    if (!reply && err.kind == ERROR_DENIED)
        return "not read: only an administrator may have the store checked";
    if (!reply && err.kind == ERROR_INVALID)
        return "not read: the running gpulotd is too old to check its store";
    if (!reply)
        report_failure(context, &err);
    else if (json_object_get(reply, "store_loss"))
        context_report(context, LEVEL_WARNING, LOSS_REMEDY, "%s",
                       cell_of(reply, "store_loss").text);
    return "the store is sound";
}

static const char *read_file(struct context *context)
{
    const struct instance *instance = &context->instance;
    struct stat folder;
    bool has_folder = stat(instance->state_folder, &folder) == 0;
    /* Root must not follow another user's links, or leave files of its own among theirs. */
    AUTO_CLOSE int lock =
        has_folder && folder.st_uid == geteuid() ? state_lock_if_free(instance) : -1;
    if (has_folder && lock < 0)
        return "not read: the store is another user's, or in use";
    AUTO_FREE char *path = store_path(instance);
    struct error err;
    struct store *store = store_open_to_read(path, &err);
    struct store_verdict verdict = {0};
    if ((store ? store_check(store, &err) < 0 : err.kind != ERROR_NOT_FOUND) ||
        stamp_judge(instance, store, &verdict, &err) < 0)
        report_failure(context, &err);
    if (verdict.age) {
        AUTO_TEXT struct text words = {0};
        stamp_explain(instance, &verdict, &words);
        context_report(context, LEVEL_WARNING,
                       "if you have a later copy, put it in place before gpulotd starts", "%s",
                       words.data);
    }
    store_close(store);
    return store ? "the store is sound" : "there is no store yet";
}

const char *doctor_store(struct context *context)
{
    return context->daemon ? ask_daemon(context) : read_file(context);
}
