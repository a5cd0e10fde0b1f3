#include "cap/hooks/lock.h"

#include <pthread.h>

#include "cap/hooks/allocation.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

int lock_acquire(void)
{
    return pthread_mutex_lock(&mutex);
}

void lock_release(const int *held)
{
    (void)held;
    pthread_mutex_unlock(&mutex);
}

static void before_fork(void)
{
    lock_acquire();
}

static void in_parent(void)
{
    lock_release(NULL);
}

static void in_child(void)
{
    allocations_forget();
    reserves_forget();
    budgets_forget();
    lock_release(NULL);
}

/* The limits are read now, before the program can clear or write over its environment. */
static __attribute__((constructor)) void start(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
    budgets_exist();
}
