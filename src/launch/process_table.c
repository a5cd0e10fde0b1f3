#include "launch/process_table.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "base/alloc.h"

/* Only the pages in use take memory. A longer table is not shared. */
#define SHARED_MOST (1 << 17)
/* The holder of the lock may have been stopped. */
#define LOCK_WAIT_S 2

static struct shared_table {
    pthread_mutex_t lock;
    atomic_llong readings_begun;
    int64_t reading; /* the number of the one below, or 0 while that is not whole */
    size_t count;
    struct process_status processes[SHARED_MOST]; /* by parent */
} * shared;

void process_table_share(void)
{
    void *memory = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return;
    shared = memory;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static bool lock_shared(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LOCK_WAIT_S;
    int errnum = pthread_mutex_timedlock(&shared->lock, &deadline);
    return (errnum == EOWNERDEAD ? pthread_mutex_consistent(&shared->lock) : errnum) == 0;
}

static int compare_parents(const void *a, const void *b)
{
    return ((const struct process_status *)a)->parent - ((const struct process_status *)b)->parent;
}

static struct process_status *read_by_parent(size_t *count)
{
    struct process_status *all = process_list(count);
    if (all)
        qsort(all, *count, sizeof *all, compare_parents);
    return all;
}

static void find_descendants(const struct process_status *all, size_t total, pid_t root,
                             struct process_status **list, size_t *count)
{
    /* A reading takes time, so a reused pid can make a circle of parents. */
    for (size_t visited = 0; visited <= *count && *count < total; visited++) {
        struct process_status key = {.parent = visited ? (*list)[visited - 1].process.pid : root};
        const struct process_status *child =
            bsearch(&key, all, total, sizeof *all, compare_parents);
        while (child && child > all && child[-1].parent == key.parent)
            child--;
        for (; child && child < all + total && child->parent == key.parent; child++)
            *ARRAY_PUSH(*list, *count) = *child;
    }
}

bool process_table_descendants(pid_t root, struct process_status **list, size_t *count)
{
    *list = NULL;
    *count = 0;
    int64_t begun_before = shared ? shared->readings_begun : 0;
    bool locked = shared && lock_shared();
    if (locked && shared->reading > begun_before) {
        find_descendants(shared->processes, shared->count, root, list, count);
        pthread_mutex_unlock(&shared->lock);
        return true;
    }
    int64_t reading = locked ? ++shared->readings_begun : 0;
    size_t total = 0;
    AUTO_FREE struct process_status *all = read_by_parent(&total);
    if (locked && all && total <= SHARED_MOST) {
        shared->reading = 0;
        memcpy(shared->processes, all, total * sizeof *all);
        shared->count = total;
        shared->reading = reading;
    }
    if (locked)
        pthread_mutex_unlock(&shared->lock);
    if (all)
        find_descendants(all, total, root, list, count);
    return all != NULL;
}
