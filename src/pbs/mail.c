#include "pbs/mail.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "launch/command.h"
#include "pbs/notation.h"

/* The job holds its cards until the mailer returns. */
#define MAILER_DEADLINE_S 30

static bool is_wanted(const struct pbs_job *job, enum pbs_event event, int exit_status)
{
    const char *events = pbs_option_value(&job->options, "m");
    events = events ? events : "a";
    return job->mail_command.count && (strchr(events, "bae"[event]) ||
                                       (event == PBS_ENDED && exit_status && strchr(events, 'f')));
}

/* The only user text in a header is the addresses, which qsub has checked. */
static void compose(const struct pbs_job *job, enum pbs_event event, int exit_status,
                    const struct strings *addresses, struct text *message)
{
    static const char *const news[] = {"Begun execution", "Aborted", "Execution terminated"};
    AUTO_FREE char *to = strings_join(addresses, ", "), *name = pbs_job_name(job);
    AUTO_FREE char *id = pbs_id_text(job->id, false, job->server);
    text_add(message, "To: ");
    text_add_printable(message, to);
    text_addf(message,
              "\nSubject: PBS JOB %s\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
              "Content-Type: text/plain; charset=utf-8\n\nPBS Job Id: %s\nJob Name:   ",
              id, id);
    text_add_printable(message, name);
    text_addf(message, "\nExec host:  %s\n%s\n",
              json_get_string(json_array_get(job->tasks, 0), "host", ""), news[event]);
    if (event == PBS_ABORTED)
        text_addf(message, "It was told to end; 'qstat -f %s' says why.\n", id);
    if (event == PBS_ENDED)
        text_addf(message, "Exit_status=%d\n", exit_status);
}

static _Noreturn void become_mailer(char **argv, int message_fd)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(MAILER_DEADLINE_S);
    dup2(message_fd, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(argv[0], argv);
    log_notice("%s: %s", argv[0], strerror(errno));
    _exit(EXIT_NOT_FOUND);
}

static int deliver(char **argv, const struct text *message, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("mail", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, message->data, message->length, 0) != (ssize_t)message->length)
        return error_errno(err, errno, "cannot hold the message");
    pid_t mailer = fork();
    if (mailer == 0)
        become_mailer(argv, fd);
    int status = 0;
    if (mailer < 0 || TEMP_FAILURE_RETRY(waitpid(mailer, &status, 0)) < 0)
        return error_errno(err, errno, "cannot start %s", argv[0]);
    return status ? error_set(err, ERROR_SYSTEM, "%s failed", argv[0]) : 0;
}

void pbs_mail(const struct pbs_job *job, enum pbs_event event, int exit_status)
{
    if (!is_wanted(job, event, exit_status))
        return;
    const char *given = pbs_option_value(&job->options, "M");
    AUTO_STRINGS struct strings addresses = {0}, argv = {0};
    strings_split(&addresses, given ? given : account_label(geteuid()).text, ',');
    strings_add_all(&argv, &job->mail_command);
    strings_add_all(&argv, &addresses);
    AUTO_TEXT struct text message = {0};
    compose(job, event, exit_status, &addresses, &message);
    struct error err;
    if (deliver(argv.items, &message, &err) < 0)
        log_notice("mail was not sent: %s", err.text);
}
