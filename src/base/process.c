#include "base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"

#define PROMPT_TURN_NS 300000
#define ENVIRONMENT_MAX_BYTES (8 << 20)

/* Field numbers in /proc/PID/stat, as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_SIZE = 23,
    STAT_CODE_START = 26,
    STAT_ENVIRONMENT_START = 50,
    STAT_ENVIRONMENT_END = 51,
};

struct stat_line {
    char text[1024];
    const char *fields[STAT_ENVIRONMENT_END + 1];
};

struct proc_path {
    char text[48];
};

static struct proc_path proc_path(pid_t pid, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

/* Finds the fields from the state to `last`. */
static bool stat_line_read(pid_t pid, int last, struct stat_line *line)
{
    AUTO_CLOSE int fd = open(proc_path(pid, "stat").text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, line->text, sizeof line->text - 1);
    if (length <= 0)
        return false;
    line->text[length] = '\0';
    /* The command name may itself hold spaces and brackets. */
    char *rest = strrchr(line->text, ')');
    for (int i = STAT_STATE - 1; i <= last; i++) {
        line->fields[i] = strsep(&rest, " ");
        if (!line->fields[i])
            return false;
    }
    return true;
}

bool process_read(pid_t pid, struct process_status *status)
{
    struct stat_line line;
    if (!stat_line_read(pid, STAT_START, &line))
        return false;
    const char **fields = line.fields;
    *status = (struct process_status){
        .process = {pid, strtoll(fields[STAT_START], NULL, 10)},
        .parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10),
        .stopped = *fields[STAT_STATE] == 'T',
        .dead = strchr("ZX", *fields[STAT_STATE]) && strtol(fields[STAT_THREADS], NULL, 10) <= 1,
    };
    return true;
}

struct process process_identify(pid_t pid)
{
    struct process_status status;
    return process_read(pid, &status) ? status.process : (struct process){0};
}

bool process_alive(struct process process)
{
    struct process_status status;
    return process.pid > 0 && process_read(process.pid, &status) && !status.dead &&
           process_equal(status.process, process);
}

bool process_stopped(struct process process)
{
    struct process_status status;
    return process_read(process.pid, &status) && status.stopped &&
           process_equal(status.process, process);
}

static bool send_signal(struct process process, int signal, siginfo_t *info)
{
    /* Open the pidfd before the check, so that reuse of the pid after the check is harmless. */
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, process.pid, 0);
    if (!process_alive(process))
        return false;
    if (pidfd >= 0)
        return syscall(SYS_pidfd_send_signal, pidfd, signal, info, 0) == 0;
    /* Before Linux 5.3, or in a sandbox without pidfds. */
    return (info ? sigqueue(process.pid, signal, info->si_value) : kill(process.pid, signal)) == 0;
}

void process_signal(struct process process, int signal)
{
    send_signal(process, signal, NULL);
}

bool process_queue_signal(struct process process, int signal, int value)
{
    siginfo_t info = {.si_signo = signal, .si_code = SI_QUEUE};
    info.si_int = value;
    return send_signal(process, signal, &info);
}

bool process_catches(pid_t pid, int signal)
{
    AUTO_FREE char *status = file_read_value(proc_path(pid, "status").text);
    const char *line = status ? strstr(status, "\nSigCgt:") : NULL;
    return line && (strtoull(line + strlen("\nSigCgt:"), NULL, 16) >> (signal - 1) & 1);
}

int64_t process_owner(pid_t pid)
{
    AUTO_FREE char *status = file_read_value(proc_path(pid, "status").text);
    const char *line = status ? strstr(status, "\nUid:") : NULL;
    return line ? strtoll(line + strlen("\nUid:"), NULL, 10) : UNKNOWN;
}

int64_t ticks_now(void)
{
    struct timespec since_boot;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    int64_t per_s = sysconf(_SC_CLK_TCK);
    return since_boot.tv_sec * per_s + since_boot.tv_nsec * per_s / 1000000000;
}

int64_t ticks_age_s(int64_t start_ticks)
{
    return MAX(0, ticks_now() - start_ticks) / sysconf(_SC_CLK_TCK);
}

/* An exec cuts a reading of the environment short, and may have ended since. While it lasts, the
 * kernel notes where the code starts only after it has laid out the new environment. */
static bool is_whole_environment(pid_t pid, size_t length)
{
    struct stat_line line;
    if (!stat_line_read(pid, STAT_ENVIRONMENT_END, &line))
        return true;
    const char **fields = line.fields;
    bool in_exec = strchr("RD", *fields[STAT_STATE]) && !string_equal(fields[STAT_SIZE], "0") &&
                   string_equal(fields[STAT_CODE_START], "0");
    return !in_exec && length >= strtoull(fields[STAT_ENVIRONMENT_END], NULL, 10) -
                                     strtoull(fields[STAT_ENVIRONMENT_START], NULL, 10);
}

bool process_environment(pid_t pid, struct text *block)
{
    if (file_read(proc_path(pid, "environ").text, ENVIRONMENT_MAX_BYTES, block, NULL) == 0)
        return is_whole_environment(pid, block->length);
    text_clear(block);
    return true;
}

char *process_file_path(const char *link)
{
    static const char removed[] = " (deleted)";
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path), suffix = sizeof removed - 1;
    if (length > suffix && memcmp(path + length - suffix, removed, (size_t)suffix) == 0)
        length -= suffix;
    return length > 0 ? xstrndup(path, (size_t)length) : NULL;
}

struct process_status *process_list(size_t *count)
{
    struct process_status *list = NULL, status;
    *count = 0;
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int64_t pid = 0;
        if (integer_parse(entry->d_name, 1, INT32_MAX, &pid, NULL) == 0 &&
            process_read((pid_t)pid, &status))
            *ARRAY_PUSH(list, *count) = status;
    }
    if (folder)
        closedir(folder);
    return list;
}

void process_set_prompt(bool prompt)
{
    /* The kernel's struct sched_attr, which only the newest C libraries declare. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = prompt ? PROMPT_TURN_NS : 0;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void close_between(int first, int last)
{
    if (first <= last && syscall(SYS_close_range, first, last, 0) < 0) {
        for (int fd = first; fd <= last && fd < MIN(sysconf(_SC_OPEN_MAX), 65536); fd++)
            close(fd);
    }
}

void process_keep_only(const int *fds, size_t count)
{
    for (int first = STDERR_FILENO + 1, kept = 0; kept != INT_MAX;
         first = kept + (kept < INT_MAX)) {
        kept = INT_MAX;
        for (size_t i = 0; i < count; i++)
            kept = fds[i] >= first ? MIN(kept, fds[i]) : kept;
        close_between(first, kept - 1);
    }
}

void process_close_others(void)
{
    process_keep_only(NULL, 0);
}
