/* status_file.h - the file in which a supervisor writes what became of one start of a job.
 *
 * The daemon makes it, locks it, and hands the locked descriptor on; the lock lapses when the last
 * supervising process has gone. So at any moment, with or without a daemon in between, the file and
 * its lock tell a job that never began from one that runs, one that ended, and one that lost its
 * supervisor. It is lines of text that every release can read. */
#pragma once
#include "base/error.h"
#include "base/host.h"
#include "base/process.h"
#include "job/status.h"

enum end_cause {
    END_NONE,    /* not yet */
    END_NATURAL, /* the command exited, or was signalled by someone else */
    END_TIME_LIMIT,
    END_STOPPED,     /* by the daemon */
    END_ABANDONED,   /* its `gpulot run` was killed */
    END_INTERRUPTED, /* its supervisor was told to go, as at a shutdown */
    END_UNWATCHED,   /* its supervisor was killed, so the status is unknown */
};

struct status_file {
    char name[64];             /* that it was made under */
    char host[HOST_NAME_SIZE]; /* that made it, or "" if the file does not say */

    bool damaged; /* it is missing, or not as it was made; so what it lacks proves nothing */
    bool supervised;
    struct process supervisor;
    struct process command; /* written before it can run anything: none means that it never began */
    bool clearing;          /* the command is over, and its leftovers are being ended */
    bool exited;            /* it ended by itself, so `wait_status` holds whatever comes after */
    enum end_cause cause;   /* written once the whole tree has gone */
    int wait_status;
    int64_t ended_ms;
    char problem[512]; /* why the command could not be started */
    enum start_obstacle obstacle;
    bool warned;          /* the warning of its time limit has been sent */
    int64_t time_limit_s; /* that it reached, or 0 */
};

/* Makes the file, or makes it blank again. Returns a locked descriptor for the supervisor. */
MUST_USE int status_file_create(const char *path, const char *host, struct error *err);

/* `name` is the file's own. A negative `fd` reads as a damaged file with no supervisor. The
 * descriptor must not be a copy of the supervisor's. */
MUST_USE int status_file_read_open(int fd, const char *name, struct status_file *file,
                                   struct error *err);

/* The same by its path, at which there may be nothing. */
MUST_USE int status_file_read(const char *path, struct status_file *file, struct error *err);

/* As status_file_read, but through the supervisor's own descriptor; it leaves `supervised` false.
 */
void status_file_read_fd(int fd, struct status_file *file);

/* The first two name the calling process. */
MUST_USE int status_file_supervisor(int fd, struct error *err);
MUST_USE int status_file_command(int fd, struct error *err);
void status_file_problem(int fd, const char *text);
void status_file_obstacle(int fd, enum start_obstacle obstacle);
void status_file_warned(int fd);
void status_file_time_limit(int fd, int64_t limit_s);
void status_file_clearing(int fd);
void status_file_exited(int fd, int wait_status);
void status_file_end(int fd, enum end_cause cause, int wait_status);

/* After the lines come the command's directory and environment, for `gpulot exec`. The second call
 * adds them to `context` as NUL-ended strings, and adds nothing if they are not whole. */
void status_file_write_context(int fd, const char *directory, const struct text *environment);
void status_file_read_context(int fd, struct text *context);
/* If the file has been removed, puts a copy where it was. */
void status_file_put_back(int fd);

/* As a shell gives it: the command's own status, or 128 plus the signal. */
int status_file_exit_code(const struct status_file *file);
