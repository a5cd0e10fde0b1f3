#include "batch/task.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "api/message.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "batch/login.h"
#include "batch/outputs.h"
#include "batch/signals.h"
#include "batch/spool.h"
#include "batch/task_reaper.h"
#include "launch/command.h"
#include "launch/variables.h"

static void redirect(int fd, int stream, const char *path)
{
    if (fd < 0) {
        log_notice("cannot open %s: %s", path, strerror(errno));
        _exit(EXIT_REFUSED);
    }
    dup2(fd, stream);
}

static void open_streams(const json_t *details, int input)
{
    AUTO_FREE char *from = json_get_bytes(details, "input"),
                   *output = json_get_bytes(details, "output"),
                   *errors = json_get_bytes(details, "errors");
    bool appends = json_get_bool(details, "appends");
    const char *source = from ? from : "/dev/null";
    redirect(from || input < 0 ? open(source, O_RDONLY | O_CLOEXEC) : input, STDIN_FILENO, source);
    if (output)
        redirect(batch_output_open(output, appends, true), STDOUT_FILENO, output);
    if (errors && output && string_equal(errors, output))
        dup2(STDOUT_FILENO, STDERR_FILENO);
    else if (errors)
        redirect(batch_output_open(errors, appends, true), STDERR_FILENO, errors);
}

static void set_variables(const struct batch_dialect *dialect, int64_t slot, const json_t *details)
{
    AUTO_STRINGS struct strings changes = {0};
    if (dialect->add_slot_variables)
        dialect->add_slot_variables(slot, &changes);
    json_to_strings(json_object_get(details, "variables"), &changes);

    const json_t *cards = json_object_get(details, "cards");
    uint64_t places = 0;
    for (size_t i = 0; i < json_array_size(cards); i++)
        places |= UINT64_C(1) << (json_integer_value(json_array_get(cards, i)) & 63);
    if (cards)
        variables_for_cards(places, &changes);
    batch_set_variables(&changes);
}

_Noreturn void batch_task_become(const struct batch_dialect *dialect, char *const *command,
                                 int64_t slot, const json_t *details, int input, int lock)
{
    open_streams(details, input);
    set_variables(dialect, slot, details);
    int target = (int)json_get_integer(details, "target", 0);
    if (target) {
        batch_task_reaper(json_get_string(details, "label", NULL), lock);
        batch_target_register(dialect, target);
    }
    batch_signals_unblock_all();
    _exit(command_execute(command[0], command));
}

/* These identify the local cards and daemon, so they are not sent to other hosts. */
static bool stays_here(const char *name)
{
    static const char *const patterns[] = {"GPULOT_*", "*_VISIBLE_DEVICES", "HOSTNAME",
                                           "PBS_NODEFILE", "PBS_GPUFILE"};
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

int batch_task_changes(const char *first_environment, struct text *changes, struct error *err)
{
    AUTO_TEXT struct text kept = {0};
    if (file_read(first_environment, MESSAGE_MAX_BYTES, &kept, err) < 0)
        return -1;
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        AUTO_FREE char *name = equals ? xstrndup(*entry, (size_t)(equals - *entry)) : NULL;
        const char *was = name ? environment_get(&kept, name) : NULL;
        if (name && !stays_here(name) && !(was && string_equal(was, equals + 1)))
            text_add_bytes(changes, *entry, strlen(*entry) + 1);
    }
    AUTO_FREE char **entries = environment_vector(&kept);
    for (char **entry = entries; *entry; entry++) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (!getenv(name) && !stays_here(name))
            text_add_bytes(changes, name, strlen(name) + 1);
    }
    return 0;
}

void batch_task_apply(const struct text *changes)
{
    AUTO_FREE char **entries = environment_vector(changes);
    for (char **entry = entries; *entry; entry++) {
        if (strchr(*entry, '='))
            putenv(*entry);
        else
            unsetenv(*entry);
    }
}
