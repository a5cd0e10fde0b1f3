#include "cli/preflight.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define HEAD_BYTES (16 << 10)

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Up to the first NUL, so a program that is no script gives only a few bytes. */
static void read_head(const char *path, struct text *head)
{
    AUTO_CLOSE int fd = is_file(path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd >= 0)
        IGNORE(fd_read_at(fd, 0, HEAD_BYTES, head, NULL));
}

static bool has_directive(const char *script, const char *prefix)
{
    for (const char *found = script; (found = strstr(found, prefix)); found++) {
        const char *start = found;
        while (start > script && (start[-1] == ' ' || start[-1] == '\t'))
            start--;
        char next = found[strlen(prefix)];
        if ((start == script || start[-1] == '\n') && (next == ' ' || next == '\t'))
            return true;
    }
    return false;
}

static void warn_of_directives(const char *name, const char *script)
{
    AUTO_TEXT struct text word = {0};
    text_add_shell_word(&word, name);
    if (has_directive(script, "#PBS"))
        log_notice("warning: the #PBS lines of %s are ignored here; 'qsub %s' reads them", name,
                   word.data);
    else if (has_directive(script, "#SBATCH"))
        log_notice("warning: the #SBATCH lines of %s are ignored here; 'sbatch %s' reads them, and "
                   "'gpulot slurm path' says where it is",
                   name, word.data);
}

/* The script that an interpreter is given, as in `bash -x job.sh`; or NULL. */
static const char *script_operand(char *const *argv)
{
    static const char *const interpreters[] = {"bash", "csh", "dash",   "ksh",    "sh",
                                               "tcsh", "zsh", "python", "python3"};
    if (string_index(interpreters, ARRAY_LEN(interpreters), basename(argv[0])) < 0)
        return NULL;
    for (argv++; *argv && **argv == '-'; argv++) {
        if (strpbrk(*argv, "cmoOWX"))
            return NULL; /* a command or a module, or an option with a value */
    }
    return *argv;
}

void preflight_directives(char *const *argv)
{
    const char *operand = script_operand(argv);
    AUTO_FREE char *path = operand ? xstrdup(operand) : path_find_program(argv[0], getenv("PATH"));
    AUTO_TEXT struct text head = {0};
    if (path)
        read_head(path, &head);
    warn_of_directives(operand ? operand : argv[0], text_get(&head));
}

static void check_interpreter(const char *name, const char *path)
{
    AUTO_TEXT struct text head = {0};
    read_head(path, &head);
    if (!head.data || !string_starts(head.data, "#!"))
        return;
    char *line = head.data + 2 + strspn(head.data + 2, " \t");
    line[strcspn(line, "\n")] = '\0';
    bool has_cr = strchr(line, '\r');
    line[strcspn(line, " \t")] = '\0';
    if (has_cr)
        log_notice("warning: %s cannot start: its lines end as on Windows, with CR LF", name);
    else if (*line && access(line, X_OK) < 0)
        log_notice("warning: %s cannot start: its interpreter %s: %s", name, line, strerror(errno));
}

static void check_program(char *const *argv)
{
    const char *name = argv[0], *operand = script_operand(argv);
    AUTO_FREE char *path = path_find_program(name, getenv("PATH"));
    if (!path && is_file(name))
        log_notice("warning: %s is not on PATH; the one in this directory is ./%s", name, name);
    else if (!path)
        log_notice("warning: %.200s: command not found%s", name,
                   strpbrk(name, " =") ? "; no shell reads it, unless you write sh -c '...'" : "");
    else if (access(path, F_OK) < 0)
        log_notice("warning: %s: %s", name, strerror(errno));
    else if (!is_file(path) || access(path, X_OK) < 0)
        log_notice("warning: %s is not executable%s", name,
                   is_file(path) ? "; 'chmod +x' makes it so" : "");
    else if (operand && !strchr(operand, '{') && access(operand, F_OK) < 0 && strchr(operand, '.'))
        log_notice("warning: %s: %s", operand, strerror(errno));
    else
        check_interpreter(name, path);
}

static void check_output(const json_t *body, const char *key)
{
    AUTO_FREE char *path = json_get_bytes(body, key);
    if (!path)
        return;
    AUTO_FREE char *folder = xstrndup(path, (size_t)(strrchr(path, '/') - path) + 1);
    struct stat status;
    if (json_get_bool(body, "paths_expand") && strchr(folder, '{'))
        return; /* the job makes it */
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        log_notice("warning: --%s %s is a folder", key, path);
    else if (access(exists ? path : folder, W_OK) < 0)
        log_notice("warning: --%s cannot write to %s: %s", key, path, strerror(errno));
}

void preflight_submission(char *const *argv, const json_t *body)
{
    /* With a grid, the program itself may be a parameter. */
    if (argv[0] && !(json_object_get(body, "grid") && strchr(argv[0], '{'))) {
        check_program(argv);
        preflight_directives(argv);
    }
    check_output(body, "output");
    check_output(body, "error");
}
