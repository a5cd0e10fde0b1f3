#include "cap/account.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"

#define SLOTS 510

/* Zero is the empty account, so a new file needs no setting up. */
struct account_page {
    _Atomic uint64_t identity;   /* tells this file from a later one of the same name */
    _Atomic uint64_t slot_count; /* the most slots ever in use */
    _Atomic uint64_t bytes[SLOTS];
};

/* This lock belongs to the open file, which the mapping keeps open. So it lasts exactly as long as
 * the process, whatever descriptors the process closes, and works across pid namespaces. */
static int lock_slot(int fd, size_t slot, short type)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)slot, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &range);
}

static int open_existing(const struct limit *limit)
{
    return open(limit->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
}

/* Plain O_CREAT is refused on another user's file in a sticky folder. */
static int open_or_make(const struct limit *limit)
{
    int fd = open(limit->path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return errno == EEXIST ? open_existing(limit) : -1;
    fchmod(fd, limit->open_to_all ? 0666 : 0600);
    return fd;
}

static void enter(struct account_page *page, size_t slot)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t unset = 0, identity = (uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_nsec;
    atomic_compare_exchange_strong(&page->identity, &unset, identity);
    page->bytes[slot] = 0;
    for (uint64_t count = page->slot_count; count <= slot;)
        atomic_compare_exchange_strong(&page->slot_count, &count, slot + 1);
}

static int join(struct account *account, int fd)
{
    /* A page that a full file system could not supply would be a SIGBUS. */
    int problem = posix_fallocate(fd, 0, sizeof(struct account_page));
    if (problem)
        return problem;
    size_t slot = 0;
    while (lock_slot(fd, slot, F_WRLCK) < 0) {
        if (errno != EAGAIN && errno != EACCES)
            return errno;
        if (++slot == SLOTS)
            return EUSERS;
    }
    void *page = mmap(NULL, sizeof(struct account_page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return errno;
    enter(page, slot);
    account->page = page;
    account->slot = slot;
    return 0;
}

int account_open(struct account *account, const struct limit *limit)
{
    *account = (struct account){.limit = limit};
    int fd = open_or_make(limit);
    if (fd < 0)
        return errno;
    int problem = join(account, fd);
    close(fd);
    return problem;
}

void account_close(struct account *account)
{
    if (account->page)
        munmap(account->page, sizeof *account->page);
    *account = (struct account){0};
}

static size_t slot_count(const struct account *account)
{
    uint64_t count = account->page ? account->page->slot_count : 0;
    return MIN(count, SLOTS);
}

/* Includes what this process has, or is about to have. */
static uint64_t used_bytes(const struct account *account)
{
    uint64_t total = account->own_bytes;
    for (size_t slot = 0, count = slot_count(account); slot < count; slot++) {
        if (slot != account->slot)
            total += account->page->bytes[slot];
    }
    return total;
}

static uint64_t room_bytes(const struct account *account)
{
    uint64_t used = used_bytes(account);
    return account->limit->bytes - MIN(used, account->limit->bytes);
}

static void clear_dead(const struct account *account)
{
    struct account_page *page = account->page;
    if (!page || used_bytes(account) == account->own_bytes)
        return;
    int fd = open_existing(account->limit);
    if (fd < 0)
        return;
    uint64_t identity = 0;
    bool same = pread(fd, &identity, sizeof identity, 0) > 0 && identity == page->identity;
    for (size_t slot = 0; same && slot < slot_count(account); slot++) {
        if (slot != account->slot && page->bytes[slot] && lock_slot(fd, slot, F_WRLCK) == 0) {
            page->bytes[slot] = 0;
            lock_slot(fd, slot, F_UNLCK);
        }
    }
    close(fd);
}

uint64_t account_room(struct account *account)
{
    clear_dead(account);
    return room_bytes(account);
}

static void publish(struct account *account, uint64_t own_bytes)
{
    account->own_bytes = own_bytes;
    if (account->page)
        account->page->bytes[account->slot] = own_bytes;
}

bool account_charge(struct account *account, uint64_t bytes)
{
    if (!bytes)
        return true;
    /* Each process writes its own slot and then reads the others. Of two that race for the last
     * room, at least one sees the other. If both do, both undo the charge and retry. */
    while (bytes <= room_bytes(account) || bytes <= account_room(account)) {
        publish(account, account->own_bytes + bytes);
        if (used_bytes(account) <= account->limit->bytes)
            return true;
        publish(account, account->own_bytes - bytes);
        sched_yield();
    }
    return false;
}

void account_credit(struct account *account, uint64_t bytes)
{
    publish(account, account->own_bytes - MIN(bytes, account->own_bytes));
}
