#include "batch/login.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/command.h"
#include "launch/variables.h"

/* PATH as it was before the profile. */
#define KEPT_PATH_VARIABLE "GPULOT_PBS_PATH"
/* With a number after it, a whole NAME=VALUE that the login shell might drop. */
#define KEPT_ENTRY_PREFIX "GPULOT_PBS_KEPT_"

char *batch_program(const struct batch_dialect *dialect)
{
    AUTO_FREE char *name = xasprintf("gpulot-%s", dialect->name);
    return path_beside_program(name);
}

void batch_script_command(const char *script, const char *path, const char *shell,
                          struct strings *command)
{
    AUTO_FREE char *line = xstrndup(script, strcspn(script, "\n"));
    char *argument = string_starts(line, "#!") ? string_trim(line + 2) : "";
    strings_add(command, *argument ? strsep(&argument, " \t") : shell);
    if (argument && *argument)
        strings_add(command, string_trim(argument));
    strings_add(command, path);
}

/* -S may name any interpreter, such as Python, which has no profile to read. */
static bool is_shell(const char *path)
{
    static const char *const shells[] = {"ash", "bash", "csh", "dash", "fish",
                                         "ksh", "mksh", "sh",  "tcsh", "zsh"};
    return string_index(shells, ARRAY_LEN(shells), basename(path)) >= 0;
}

static void keep_odd_entries(void)
{
    AUTO_STRINGS struct strings odd = {0};
    for (char **entry = environ; *entry; entry++) {
        if (!environment_has_shell_name(*entry))
            strings_add(&odd, *entry);
    }
    for (size_t i = 0; i < odd.count; i++) {
        AUTO_FREE char *name = xasprintf(KEPT_ENTRY_PREFIX "%zu", i);
        setenv(name, odd.items[i], true);
    }
}

static void restore_odd_entries(void)
{
    for (size_t i = 0;; i++) {
        AUTO_FREE char *name = xasprintf(KEPT_ENTRY_PREFIX "%zu", i),
                       *entry = xstrdup(getenv(name));
        if (!entry)
            return;
        char *value = entry;
        strsep(&value, "=");
        if (value)
            setenv(entry, value, false);
        unsetenv(name);
    }
}

int batch_login(const struct batch_dialect *dialect, const char *shell, char *const *command)
{
    if (!is_shell(shell))
        return command_execute(command[0], command);
    AUTO_FREE char *self = batch_program(dialect);
    AUTO_FREE char *login_name = xasprintf("-%s", basename(shell));
    AUTO_TEXT struct text line = {0};
    text_add(&line, "exec ");
    text_add_shell_word(&line, self);
    text_add(&line, " resume");
    for (; *command; command++) {
        text_add(&line, " ");
        text_add_shell_word(&line, *command);
    }
    const char *path = getenv("PATH");
    setenv(KEPT_PATH_VARIABLE, path ? path : "", true);
    keep_odd_entries();
    return command_execute(shell, (char *[]){login_name, "-c", line.data, NULL});
}

/* Debian's /etc/profile replaces PATH, which would undo -V and hide pbsdsh. Folders that the user's
 * profile added stay first: those before a folder that we had, or /usr/local/sbin for root. */
static void restore_path(const char *kept, const char *now)
{
    AUTO_STRINGS struct strings before = {0}, after = {0}, path = {0};
    strings_split(&before, kept, ':');
    strings_split(&after, now, ':');
    size_t added = 0;
    for (; added < after.count && !strings_contain(&before, after.items[added]) &&
           !string_equal(after.items[added], "/usr/local/sbin");
         added++)
        strings_add(&path, after.items[added]);
    strings_add_all(&path, &before);
    for (; added < after.count; added++) {
        if (!strings_contain(&path, after.items[added]))
            strings_add(&path, after.items[added]);
    }
    AUTO_FREE char *joined = strings_join(&path, ":");
    setenv("PATH", joined, true);
}

int batch_resume(char *const *command)
{
    const char *kept = getenv(KEPT_PATH_VARIABLE), *path = getenv("PATH");
    if (kept && *kept && !(path && strstr(path, kept)))
        restore_path(kept, path && *path ? path : kept);
    unsetenv(KEPT_PATH_VARIABLE);
    restore_odd_entries();
    const char *granted = getenv(OWN_MASK_VARIABLE), *mask = getenv("CUDA_VISIBLE_DEVICES");
    if (granted && !(mask && string_equal(mask, granted))) {
        log_notice("your profile changed CUDA_VISIBLE_DEVICES; it is put back to this job's '%s'",
                   granted);
        setenv("CUDA_VISIBLE_DEVICES", granted, true);
    }
    return command_execute(command[0], command);
}
