#include "launch/tree.h"

#include <signal.h>
#include <unistd.h>

#include "api/instance.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "launch/process_table.h"

enum belonging { UNDECIDED, MEMBER, STRANGER };

void tree_clear(struct tree *tree)
{
    free(TAKE(tree->members));
    tree->member_count = 0;
}

/* Whether `token` is among those that an environment carries. */
static bool token_in_environment(const struct text *environment, const char *token)
{
    const char *tokens = environment_get(environment, TOKEN_VARIABLE);
    return tokens && *token && strstr(tokens, token);
}

static bool was_member(const struct tree *tree, struct process process)
{
    for (size_t i = 0; i < tree->member_count; i++) {
        if (process_equal(tree->members[i], process))
            return true;
    }
    return false;
}

/* What can be said of a process without looking at its ancestors. */
static enum belonging judge(struct tree *tree, const struct process_status *status)
{
    pid_t pid = status->process.pid;
    if (status->process.start_ticks < tree->since_ticks || pid == getpid())
        return STRANGER;
    AUTO_TEXT struct text environment = {0};
    bool hidden = !process_environment(pid, &environment);
    const char *manager = environment_get(&environment, MANAGER_VARIABLE);
    if (manager && string_equal(manager, tree->manager))
        return STRANGER;
    if ((tree->reaper && status->parent == tree->reaper) || was_member(tree, status->process))
        return MEMBER;
    bool marked = process_equal(status->process, tree->command) ||
                  (tree->token && token_in_environment(&environment, tree->token));
    if ((!marked && !hidden) || (tree->owner != UNKNOWN && process_owner(pid) != tree->owner))
        return UNDECIDED;
    tree->unsure |= !marked;
    return marked ? MEMBER : UNDECIDED;
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct process_status *)a)->process.pid -
           ((const struct process_status *)b)->process.pid;
}

static void add_descendants(const struct process_status *all, enum belonging *belongs, size_t count)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++) {
            struct process_status key = {.process.pid = all[i].parent};
            const struct process_status *parent =
                belongs[i] == UNDECIDED ? bsearch(&key, all, count, sizeof *all, compare_pids)
                                        : NULL;
            if (parent && belongs[parent - all] == MEMBER) {
                belongs[i] = MEMBER;
                grew = true;
            }
        }
    }
}

size_t tree_signal(struct tree *tree, int signal)
{
    size_t count = 0;
    AUTO_FREE struct process_status *all = NULL;
    /* Nothing leaves a reaper's descendants, but a token can be anywhere. */
    if (tree->token ? !(all = process_list(&count))
                    : !process_table_descendants(tree->reaper, &all, &count))
        return tree->member_count;
    if (all)
        qsort(all, count, sizeof *all, compare_pids);
    else
        count = 0;
    AUTO_FREE enum belonging *belongs = xcalloc(count, sizeof *belongs);
    tree->unsure = false;
    for (size_t i = 0; i < count; i++)
        belongs[i] = judge(tree, &all[i]);
    add_descendants(all, belongs, count);

    tree_clear(tree);
    for (size_t i = 0; i < count; i++) {
        if (belongs[i] != MEMBER || all[i].dead)
            continue;
        *ARRAY_PUSH(tree->members, tree->member_count) = all[i].process;
        if (signal && tree->marks_signals)
            process_queue_signal(all[i].process, signal, TREE_SIGNAL_MARK);
        else if (signal)
            process_signal(all[i].process, signal);
        if (signal == SIGTERM)
            process_signal(all[i].process, SIGCONT); /* a stopped process could not act on it */
    }
    return tree->member_count;
}
