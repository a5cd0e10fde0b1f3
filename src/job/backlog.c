#include "job/backlog.h"

#include "base/alloc.h"
#include "base/text.h"

void backlog_free(struct backlog *backlog)
{
    if (backlog)
        free(backlog->users);
    free(backlog);
}

bool backlog_equal(const struct backlog *a, const struct backlog *b)
{
    bool equal = a->oldest_ms == b->oldest_ms && a->user_count == b->user_count;
    for (size_t i = 0; equal && i < a->user_count; i++)
        equal = a->users[i].waiting == b->users[i].waiting &&
                string_equal(a->users[i].user.text, b->users[i].user.text);
    return equal;
}
