#include "batch/task_set.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include "base/alloc.h"
#include "base/exit.h"
#include "base/file.h"
#include "batch/input.h"
#include "batch/signals.h"
#include "batch/spool.h"
#include "batch/task.h"
#include "launch/command.h"

/* Per stream. With this much unread, as while the database is down, the writers block. */
#define HELD_MOST_BYTES ((size_t)4 << 20)

struct stream {
    int fd;           /* -1 once it has ended */
    int64_t offset;   /* of the first byte that is held */
    struct text held; /* until the task client acknowledges it */
};

struct batch_task_set {
    struct stream streams[BATCH_STREAM_COUNT];
    pid_t *tasks;  /* 0 for one that has ended */
    int *statuses; /* of waitpid */
    size_t count, running, signals_sent;
    int input; /* to which the tasks' input is written, or -1 */
    int64_t input_taken;
    struct batch_input readers;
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

/* What the tasks of a set start with. The descriptors are the tasks' ends. */
struct start {
    const struct batch_dialect *dialect;
    const json_t *query;
    const struct text *changes;
    int outlets[BATCH_STREAM_COUNT];
    bool has_terminal;
};

static const json_t *details_of(const json_t *query, size_t place)
{
    return json_array_get(json_object_get(query, "details"), place);
}

static _Noreturn void become_task(const struct start *start, size_t place, int input)
{
    struct strings argv = {0};
    json_to_strings(json_object_get(start->query, "argv"), &argv);
    if (start->has_terminal && input >= 0 && login_tty(input) == 0)
        input = STDIN_FILENO;
    else
        setpgid(0, 0);
    dup2(start->outlets[BATCH_OUTPUT], STDOUT_FILENO);
    dup2(start->outlets[start->has_terminal ? BATCH_OUTPUT : BATCH_ERRORS], STDERR_FILENO);
    batch_task_apply(start->changes);
    batch_commands_reach(start->dialect);
    enter(json_get_bytes(start->query, "directory"));
    if (!argv.count)
        _exit(EXIT_REFUSED);
    int64_t slot =
        json_integer_value(json_array_get(json_object_get(start->query, "slots"), place));
    batch_task_become(start->dialect, argv.items, slot, details_of(start->query, place), input, 0);
}

static void resize(const struct batch_task_set *set, const json_t *size)
{
    struct winsize window = {.ws_row = (unsigned short)json_integer_value(json_array_get(size, 0)),
                             .ws_col = (unsigned short)json_integer_value(json_array_get(size, 1))};
    if (size)
        ioctl(set->input, TIOCSWINSZ, &window);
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

/* Returns the tasks' end, which is both their input and their output; or -1. */
static int terminal_open(struct batch_task_set *set, const json_t *size)
{
    int ours = -1, theirs = -1;
    if (openpty(&ours, &theirs, NULL, NULL, NULL) == 0) {
        fcntl(ours, F_SETFL, O_NONBLOCK);
        fcntl(ours, F_SETFD, FD_CLOEXEC);
        fcntl(theirs, F_SETFD, FD_CLOEXEC);
    }
    set->streams[BATCH_OUTPUT].fd = ours;
    set->input = fcntl(ours, F_DUPFD_CLOEXEC, 0);
    resize(set, size);
    return theirs;
}

static int input_open(struct batch_task_set *set, const struct start *start)
{
    size_t readers = 0;
    for (size_t i = 0; i < set->count; i++)
        readers += json_get_bool(details_of(start->query, i), "reads_input");
    if (start->has_terminal)
        return batch_input_share(&set->readers, start->outlets[BATCH_OUTPUT], 1, NULL);
    int ends[2];
    if (!readers)
        return 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int source = ends[0];
    set->input = ends[1];
    fcntl(set->input, F_SETFL, O_NONBLOCK);
    return batch_input_share(&set->readers, source, readers, NULL);
}

static void start_tasks(struct batch_task_set *set, const struct start *start)
{
    bool is_ready = start->outlets[BATCH_OUTPUT] >= 0 && start->outlets[BATCH_ERRORS] >= 0 &&
                    input_open(set, start) == 0;
    for (size_t readers = 0; set->running < set->count; set->running++) {
        bool reads = json_get_bool(details_of(start->query, set->running), "reads_input");
        pid_t task = is_ready ? fork() : -1;
        if (task == 0)
            become_task(start, set->running,
                        batch_input_take(&set->readers, reads ? readers : SIZE_MAX));
        if (task < 0) {
            text_addf(&set->streams[BATCH_ERRORS].held, "%s: cannot start a task: %s\n",
                      program_invocation_short_name, strerror(errno));
            break;
        }
        /* The parent sets the group too, or a signal could come before the group exists. A task
         * that leads a session must not lead a group first. */
        if (!(reads && start->has_terminal))
            setpgid(task, task);
        set->tasks[set->running] = task;
        readers += reads;
    }
    batch_input_close(&set->readers);
}

struct batch_task_set *batch_task_set_new(const struct batch_dialect *dialect, const json_t *query,
                                          const struct text *changes)
{
    struct batch_task_set *set = xcalloc(1, sizeof *set);
    set->count = json_array_size(json_object_get(query, "slots"));
    set->tasks = xcalloc(set->count, sizeof *set->tasks);
    set->statuses = xcalloc(set->count, sizeof *set->statuses);
    set->input = -1;
    const json_t *terminal = json_object_get(query, "terminal");
    AUTO_CLOSE int output =
        terminal ? terminal_open(set, terminal) : stream_open(&set->streams[BATCH_OUTPUT]);
    AUTO_CLOSE int errors = stream_open(&set->streams[BATCH_ERRORS]);
    start_tasks(set, &(struct start){dialect, query, changes, {output, errors}, terminal != NULL});
    for (size_t i = set->running; i < set->count; i++)
        set->statuses[i] = W_EXITCODE(EXIT_REFUSED, 0);
    return set;
}

void batch_task_set_free(struct batch_task_set *set)
{
    if (!set)
        return;
    for (enum batch_stream i = 0; i < BATCH_STREAM_COUNT; i++) {
        fd_close(&set->streams[i].fd);
        text_clear(&set->streams[i].held);
    }
    fd_close(&set->input);
    batch_input_clear(&set->readers);
    free(set->tasks);
    free(set->statuses);
    free(set);
}

static size_t room_in(const struct stream *stream)
{
    return HELD_MOST_BYTES - MIN(stream->held.length, HELD_MOST_BYTES);
}

void batch_task_set_watch(const struct batch_task_set *set, struct pollfd *entries)
{
    for (enum batch_stream i = 0; i < BATCH_STREAM_COUNT; i++) {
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
        /* A terminal that nobody has open gives EIO. */
        if (length == 0 || (length < 0 && errno == EIO))
            fd_close(&stream->fd);
        if (length <= 0)
            return;
        text_add_bytes(target, buffer, (size_t)length);
        most -= (size_t)length;
    }
}

static void reap(struct batch_task_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        int status = 0;
        if (!set->tasks[i] || waitpid(set->tasks[i], &status, WNOHANG) == 0)
            continue;
        set->statuses[i] = status;
        set->tasks[i] = 0;
        set->running--;
    }
    if (!set->running) {
        fd_close(&set->input);
        batch_input_clear(&set->readers);
    }
}

/* A task may leave a background process, which must not get SIGPIPE. */
static void pass_to_log(struct stream *stream)
{
    AUTO_TEXT struct text late = {0};
    stream_read(stream, BATCH_CHUNK_BYTES, &late);
    IGNORE(fd_write_all(STDERR_FILENO, late.data, late.length, NULL));
}

void batch_task_set_follow(struct batch_task_set *set)
{
    bool was_running = set->running;
    reap(set);
    for (enum batch_stream i = 0; i < BATCH_STREAM_COUNT; i++) {
        struct stream *stream = &set->streams[i];
        int rest = 0;
        if (set->running)
            stream_read(stream, room_in(stream), &stream->held);
        else if (!was_running)
            pass_to_log(stream);
        else if (isatty(stream->fd)) /* which counts only a part of what it holds */
            stream_read(stream, BATCH_CHUNK_BYTES, &stream->held);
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

static void send_signals(struct batch_task_set *set, const json_t *signals)
{
    for (; set->signals_sent < json_array_size(signals); set->signals_sent++) {
        int signal = (int)json_integer_value(json_array_get(signals, set->signals_sent));
        for (size_t i = 0; i < set->count; i++) {
            if (set->tasks[i] && signal == SIGKILL)
                batch_signal_tree(process_identify(set->tasks[i]), signal);
            if (set->tasks[i])
                kill(batch_signal_ends(signal) ? -set->tasks[i] : set->tasks[i], signal);
        }
    }
}

/* Writes what the tasks have room for. The task client sends the rest again. */
static void take_input(struct batch_task_set *set, const json_t *query, const struct text *input)
{
    int64_t offset = json_get_integer(query, "input_at", UNKNOWN),
            end = offset + (int64_t)input->length;
    if (set->input < 0 || offset == UNKNOWN || offset > set->input_taken)
        return;
    ssize_t written = end > set->input_taken
                          ? write(set->input, input->data + (set->input_taken - offset),
                                  (size_t)(end - set->input_taken))
                          : 0;
    set->input_taken += MAX(written, 0);
    if ((written < 0 && errno != EAGAIN) ||
        (json_get_bool(query, "input_ends") && set->input_taken == end))
        fd_close(&set->input);
}

json_t *batch_task_set_answer(struct batch_task_set *set, const json_t *query,
                              const struct text *input, struct text *output)
{
    resize(set, json_object_get(query, "terminal"));
    take_input(set, query, input);
    send_signals(set, json_object_get(query, "signals"));
    json_t *lengths = json_array();
    bool last = !set->running;
    for (enum batch_stream i = 0; i < BATCH_STREAM_COUNT; i++) {
        struct stream *stream = &set->streams[i];
        stream_forget(stream, json_array_get(json_object_get(query, "read"), i));
        size_t length = MIN(stream->held.length, BATCH_CHUNK_BYTES);
        text_add_bytes(output, text_get(&stream->held), length);
        json_array_append_new(lengths, json_integer((json_int_t)length));
        last = last && length == stream->held.length;
    }
    json_t *statuses = last ? json_array() : NULL, *ends = json_array();
    for (size_t i = 0; i < set->count; i++) {
        json_array_append_new(ends, set->tasks[i] ? json_null() : json_integer(set->statuses[i]));
        if (last)
            json_array_append_new(statuses, json_integer(exit_code_of(set->statuses[i])));
    }
    set->reported = set->reported || last;
    return json_pack("{so so so* so*}", "lengths", lengths, "ends", ends, "statuses", statuses,
                     "input_taken", set->input < 0 ? NULL : json_integer(set->input_taken));
}

bool batch_task_set_is_running(const struct batch_task_set *set)
{
    return set->running;
}

bool batch_task_set_is_reported(const struct batch_task_set *set)
{
    return set->reported;
}

bool batch_task_set_is_quiet(const struct batch_task_set *set)
{
    return set->reported && set->streams[BATCH_OUTPUT].fd < 0 && set->streams[BATCH_ERRORS].fd < 0;
}
