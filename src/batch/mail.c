#include "batch/mail.h"

#include <ctype.h>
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

/* The job holds its cards until the mailer returns. */
#define MAILER_DEADLINE_S 30

/* The only user text in a header is the addresses, which batch_mail_check has passed. */
static void compose(const struct batch_letter *letter, const struct strings *addresses,
                    struct text *message)
{
    AUTO_FREE char *to = strings_join(addresses, ", ");
    text_add(message, "To: ");
    text_add_printable(message, to);
    text_addf(message,
              "\nSubject: %s\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
              "Content-Type: text/plain; charset=utf-8\n\n%s",
              text_get(&letter->subject), text_get(&letter->body));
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

static void letter_clear(struct batch_letter *letter)
{
    text_clear(&letter->subject);
    text_clear(&letter->body);
}

void batch_mail(const struct batch_job *job, enum batch_event event, int wait_status)
{
    AUTO(letter_clear) struct batch_letter letter = {0};
    if (!job->mail_command.count || !job->dialect->compose_mail(job, event, wait_status, &letter))
        return;
    AUTO_STRINGS struct strings addresses = {0}, argv = {0};
    strings_split(&addresses, letter.addresses ? letter.addresses : account_label(geteuid()).text,
                  ',');
    strings_add_all(&argv, &job->mail_command);
    strings_add_all(&argv, &addresses);
    AUTO_TEXT struct text message = {0};
    compose(&letter, &addresses, &message);
    struct error err;
    if (deliver(argv.items, &message, &err) < 0)
        log_notice("mail was not sent: %s", err.text);
}

/* An address becomes a header and a mailer argument, so it must not be an option, file or pipe. */
int batch_mail_check(const char *list, struct error *err)
{
    AUTO_STRINGS struct strings addresses = {0};
    strings_split(&addresses, list, ',');
    for (size_t i = 0; i < addresses.count; i++) {
        const char *address = addresses.items[i];
        bool good = isalnum((unsigned char)*address) || *address == '_';
        for (const char *c = address; *c; c++)
            good = good && (isalnum((unsigned char)*c) || strchr("@._+-=%'", *c));
        if (!good)
            return error_set(err, ERROR_INVALID, "'%.80s' is not a mail address", address);
    }
    return 0;
}
