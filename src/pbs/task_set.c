#include "pbs/task_set.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "launch/command.h"
#include "pbs/task.h"
#include "pbs/variables.h"

/* Per stream. With this much unread, as while the database is down, the writers block. */
#define HELD_MOST_BYTES ((size_t)4 << 20)

struct stream {
    int fd;           /* -1 once it has ended */
    int64_t offset;   /* of the first byte that is held */
    struct text held; /* until the task client acknowledges it */
};

struct pbs_task_set {
    struct stream streams[PBS_STREAM_COUNT];
    pid_t *tasks; /* 0 for one that has ended */
    int *statuses;
    size_t count, running, signals_sent;
    bool reported;
};

static void enter(const char *directory)
{
    const char *home = getenv("HOME");
    const char *choices[] = {directory, home, "/"};
    for (size_t i = 0; i < ARRAY_LEN(choices); i++) {
        if (choices[i] && chdir(choices[i]) == 0) {
            setenv("PWD", choices[i], true);
            return;
        }
    }
}

static _Noreturn void become_task(const json_t *query, const struct text *changes, size_t place,
                                  const int *outlets)
{
    struct strings argv = {0};
    json_to_strings(json_object_get(query, "argv"), &argv);
    setpgid(0, 0);
    dup2(outlets[PBS_OUTPUT], STDOUT_FILENO);
    dup2(outlets[PBS_ERRORS], STDERR_FILENO);
    program_invocation_short_name = "pbsdsh";
    pbs_task_apply(changes);
    pbs_commands_reach();
    enter(json_get_bytes(query, "directory"));
    if (!argv.count)
        _exit(EXIT_REFUSED);
    pbs_task_become(argv.items,
                    json_integer_value(json_array_get(json_object_get(query, "slots"), place)));
}

/* Returns the end to write to, or -1. */
static int stream_open(struct stream *stream)
{
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) == 0)
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
    stream->fd = ends[0];
    return ends[1];
}

struct pbs_task_set *pbs_task_set_new(const json_t *query, const struct text *changes)
{
    struct pbs_task_set *set = xcalloc(1, sizeof *set);
    set->count = json_array_size(json_object_get(query, "slots"));
    set->tasks = xcalloc(set->count, sizeof *set->tasks);
    set->statuses = xcalloc(set->count, sizeof *set->statuses);
    AUTO_CLOSE int output = stream_open(&set->streams[PBS_OUTPUT]);
    AUTO_CLOSE int errors = stream_open(&set->streams[PBS_ERRORS]);
    for (; set->running < set->count; set->running++) {
        pid_t task = output < 0 || errors < 0 ? -1 : fork();
        if (task == 0)
            become_task(query, changes, set->running, (int[]){output, errors});
        if (task < 0) {
            text_addf(&set->streams[PBS_ERRORS].held, "pbsdsh: cannot start a task: %s\n",
                      strerror(errno));
            break;
        }
        /* The parent sets the group too, or a signal could come before the group exists. */
        setpgid(task, task);
        set->tasks[set->running] = task;
    }
    for (size_t i = set->running; i < set->count; i++)
        set->statuses[i] = EXIT_REFUSED;
    return set;
}

void pbs_task_set_free(struct pbs_task_set *set)
{
    if (!set)
        return;
    for (enum pbs_stream i = 0; i < PBS_STREAM_COUNT; i++) {
        fd_close(&set->streams[i].fd);
        text_clear(&set->streams[i].held);
    }
    free(set->tasks);
    free(set->statuses);
    free(set);
}

static size_t room_in(const struct stream *stream)
{
    return HELD_MOST_BYTES - MIN(stream->held.length, HELD_MOST_BYTES);
}

void pbs_task_set_watch(const struct pbs_task_set *set, struct pollfd *entries)
{
    for (enum pbs_stream i = 0; i < PBS_STREAM_COUNT; i++) {
        const struct stream *stream = &set->streams[i];
        entries[i] =
            (struct pollfd){room_in(stream) || !set->running ? stream->fd : -1, .events = POLLIN};
    }
}

static void stream_read(struct stream *stream, size_t most, struct text *target)
{
    char buffer[1 << 16];
    while (most && stream->fd >= 0) {
        ssize_t length = read(stream->fd, buffer, MIN(most, sizeof buffer));
        if (length == 0)
            fd_close(&stream->fd);
        if (length <= 0)
            return;
        text_add_bytes(target, buffer, (size_t)length);
        most -= (size_t)length;
    }
}

static void reap(struct pbs_task_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        int status = 0;
        if (!set->tasks[i] || waitpid(set->tasks[i], &status, WNOHANG) == 0)
            continue;
        set->statuses[i] = pbs_task_status(status);
        set->tasks[i] = 0;
        set->running--;
    }
}

/* A task may leave a background process, which must not get SIGPIPE. */
static void pass_to_log(struct stream *stream)
{
    AUTO_TEXT struct text late = {0};
    stream_read(stream, PBS_CHUNK_BYTES, &late);
    IGNORE(fd_write_all(STDERR_FILENO, late.data, late.length, NULL));
}

void pbs_task_set_follow(struct pbs_task_set *set)
{
    bool was_running = set->running;
    reap(set);
    for (enum pbs_stream i = 0; i < PBS_STREAM_COUNT; i++) {
        struct stream *stream = &set->streams[i];
        int rest = 0;
        if (set->running)
            stream_read(stream, room_in(stream), &stream->held);
        else if (!was_running)
            pass_to_log(stream);
        else if (ioctl(stream->fd, FIONREAD, &rest) == 0)
            stream_read(stream, (size_t)rest, &stream->held);
    }
}

/* A late query has an offset that we have passed, and nobody waits for its answer. */
static void stream_forget(struct stream *stream, const json_t *read)
{
    struct text *held = &stream->held;
    int64_t had = json_is_integer(read) ? json_integer_value(read) : INT64_MAX;
    size_t length = MIN((size_t)(MAX(had, stream->offset) - stream->offset), held->length);
    if (!json_is_integer(read))
        fd_close(&stream->fd);
    stream->offset += (int64_t)length;
    if (length == held->length) {
        text_clear(held);
        return;
    }
    held->length -= length;
    memmove(held->data, held->data + length, held->length + 1);
}

static void send_signals(struct pbs_task_set *set, const json_t *signals)
{
    for (; set->signals_sent < json_array_size(signals); set->signals_sent++) {
        int signal = (int)json_integer_value(json_array_get(signals, set->signals_sent));
        for (size_t i = 0; i < set->count; i++) {
            if (set->tasks[i])
                kill(-set->tasks[i], signal);
        }
    }
}

json_t *pbs_task_set_answer(struct pbs_task_set *set, const json_t *query, struct text *output)
{
    send_signals(set, json_object_get(query, "signals"));
    json_t *lengths = json_array();
    bool last = !set->running;
    for (enum pbs_stream i = 0; i < PBS_STREAM_COUNT; i++) {
        struct stream *stream = &set->streams[i];
        stream_forget(stream, json_array_get(json_object_get(query, "read"), i));
        size_t length = MIN(stream->held.length, PBS_CHUNK_BYTES);
        text_add_bytes(output, text_get(&stream->held), length);
        json_array_append_new(lengths, json_integer((json_int_t)length));
        last = last && length == stream->held.length;
    }
    json_t *statuses = last ? json_array() : NULL;
    for (size_t i = 0; last && i < set->count; i++)
        json_array_append_new(statuses, json_integer(set->statuses[i]));
    set->reported = set->reported || last;
    return json_pack("{so so*}", "lengths", lengths, "statuses", statuses);
}

bool pbs_task_set_is_running(const struct pbs_task_set *set)
{
    return set->running;
}

bool pbs_task_set_is_reported(const struct pbs_task_set *set)
{
    return set->reported;
}

bool pbs_task_set_is_quiet(const struct pbs_task_set *set)
{
    return set->reported && set->streams[PBS_OUTPUT].fd < 0 && set->streams[PBS_ERRORS].fd < 0;
}
