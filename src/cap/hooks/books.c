#include "cap/hooks/books.h"

#include <pthread.h>

#include "cap/hooks/holding.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

int books_lock(void)
{
    return pthread_mutex_lock(&mutex);
}

void books_unlock(const int *held)
{
    (void)held;
    pthread_mutex_unlock(&mutex);
}

static void before_fork(void)
{
    books_lock();
}

static void in_parent(void)
{
    books_unlock(NULL);
}

static void in_child(void)
{
    holdings_forget();
    reserves_forget();
    budgets_forget();
    books_unlock(NULL);
}

/* The limits are read now, before the program can clear or write over its environment. */
static __attribute__((constructor)) void start(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
    budgets_exist();
}
