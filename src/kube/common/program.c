#include "kube/common/program.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

#define LINGER_MS 5000

static void on_signal(evutil_socket_t number, short events, void *context)
{
    (void)events;
    struct kube_program *program = context;
    program->reload = number == SIGHUP;
    kube_program_stop(program, NULL);
}

int kube_program_run(struct kube_program *program, struct error *err)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct event *signals[ARRAY_LEN(numbers)];
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        signals[i] = evsignal_new(program->base, numbers[i], on_signal, program);
        event_add(signals[i], NULL);
    }
    event_base_dispatch(program->base);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        event_free(signals[i]);
    if (program->failure.kind == ERROR_NONE)
        return 0;
    *err = program->failure;
    return -1;
}

void kube_program_stop(struct kube_program *program, const struct error *failure)
{
    if (failure)
        program->failure = *failure;
    event_base_loopbreak(program->base);
}

static void on_lingered(evutil_socket_t fd, short events, void *over)
{
    (void)fd, (void)events;
    *(bool *)over = true;
}

void kube_program_linger(struct kube_program *program, const bool *done)
{
    bool over = false;
    struct event *timer = evtimer_new(program->base, on_lingered, &over);
    kube_timer_set(timer, LINGER_MS);
    while (!*done && event_base_loop(program->base, EVLOOP_ONCE) == 0) {
        if (over)
            break;
    }
    event_free(timer);
}

void kube_log_fault(char **last, const char *subject, const char *fault)
{
    if (fault && !(*last && string_equal(*last, fault)))
        log_notice("%s: %s", subject, fault);
    else if (!fault && *last)
        log_notice("%s: working again", subject);
    free(*last);
    *last = xstrdup(fault);
}
