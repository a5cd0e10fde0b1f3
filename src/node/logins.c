#include "node/logins.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"

/* Device nodes come and go with MIG slices and with the driver. */
#define REVIEW_MS 2000

struct logins {
    bool settled; /* the kernel has what the next two say */
    bool confined;
    struct devices denied;
    int64_t review_at_ms;
    char *problem;
};

struct logins *logins_new(void)
{
    return xcalloc(1, sizeof(struct logins));
}

void logins_free(struct logins *logins)
{
    free(logins->denied.numbers);
    free(logins->problem);
    free(logins);
}

static bool same_devices(const struct devices *a, const struct devices *b)
{
    return a->count == b->count &&
           (!a->count || !memcmp(a->numbers, b->numbers, a->count * sizeof *a->numbers));
}

static void note_problem(struct logins *logins, const char *problem)
{
    if (problem && !(logins->problem && string_equal(logins->problem, problem)))
        log_notice("confine_logins has no effect: %s", problem);
    free(logins->problem);
    logins->problem = xstrdup(problem);
}

void logins_tick(struct local_node *n)
{
    struct logins *logins = n->logins;
    bool wanted = n->config->confine_logins;
    if (!n->cgroups) {
        note_problem(logins, !wanted               ? NULL
                             : n->instance->system ? "gpulotd cannot make cgroups here"
                                                   : "only the system's gpulotd can do that");
        return;
    }
    if (wanted && n->inventory && !node_can_hide_cards(n->inventory)) {
        note_problem(logins, NO_DEVICE_NODES);
        return;
    }
    if (!n->inventory || (wanted == logins->confined && clock_steady_ms() < logins->review_at_ms))
        return;
    logins->review_at_ms = clock_steady_ms() + REVIEW_MS;
    struct devices denied = {0};
    if (wanted)
        node_devices_not_granted(n, &(struct grant){0}, &denied);
    if (!logins->settled || wanted != logins->confined || !same_devices(&denied, &logins->denied)) {
        struct error err;
        bool failed = cgroups_confine_logins(n->cgroups, wanted ? &denied : NULL, &err) < 0;
        note_problem(logins, failed && wanted ? err.text : NULL);
        logins->settled = !failed || !wanted;
        logins->confined = wanted;
    }
    free(logins->denied.numbers);
    logins->denied = denied;
}

bool logins_are_confined(const struct logins *logins)
{
    return logins->settled && logins->confined;
}

const char *logins_problem(const struct logins *logins)
{
    return logins->problem;
}
