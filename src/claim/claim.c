#include "claim/claim.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/process.h"
#include "base/units.h"
#include "claim/files.h"

/* Each manager takes a read lock on one byte, whose offset encodes its kind, its uid and a hash of
 * its identity. So a manager's claims never clash with each other, even across a restart; a lock on
 * any other byte identifies another manager; and nobody needs write permission. All releases of
 * gpulot must use this layout. */
#define HASH_BITS 27
#define UID_BITS 32

/* A persistent claim is a symbolic link beside the card's lock file, whose target is "1:BYTE". A
 * link is made atomically, and anyone can read it. Any other file of that name counts as another
 * manager's claim, since a later release may have made it. */
#define PERSISTENT_SUFFIX ".standing"
#define PERSISTENT_VERSION "1:"
#define NO_CLAIM 0
#define UNKNOWN_CLAIM (-1)

/* A mark is a read lock in a second file, on a byte whose offset has the period in which it was
 * made above the time since which the card is awaited. It counts in that period and the next. */
#define MARKS_SUFFIX "-awaited"
#define MARK_PERIOD_MS 3000
#define MARK_TIME_BITS 40
#define MARK_PERIODS (1 << 22)

struct claims {
    struct claim_files files;
    off_t byte;
};

/* One card's files, for the length of a call. */
struct card {
    char *persistent_path;
    int fd; /* of the lock file */
    bool privileged;
};

static void card_close(struct card *card)
{
    free(card->persistent_path);
    fd_close(&card->fd);
}
#define AUTO_CARD AUTO(card_close)

static off_t byte_of(enum manager_kind kind, uid_t uid, uint64_t hash)
{
    return (off_t)(((uint64_t)kind << UID_BITS | uid) << HASH_BITS | hash);
}

static enum manager_kind kind_of(off_t byte)
{
    return (enum manager_kind)((uint64_t)byte >> (HASH_BITS + UID_BITS));
}

static struct label name_from_database(uid_t uid, void *context)
{
    (void)context;
    return account_label(uid);
}

/* The last name in the path is not resolved, since it may be a link that a user has planted. */
static char *root_folder(void)
{
    const char *chosen = getenv("GPULOT_CLAIMS");
    if (!chosen || !*chosen)
        return xasprintf("%s/gpulot-claims", host_shared_folder());
    AUTO_FREE char *directory = *chosen == '/' ? NULL : path_absolute(".");
    char *path = directory ? xasprintf("%s/%s", directory, chosen) : xstrdup(chosen);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

struct claims *claims_open(const struct host_identity *host, enum manager_kind kind,
                           const char *identity, struct error *err)
{
    uint64_t hash = bytes_hash(identity, strlen(identity)) % ((1U << HASH_BITS) - 1) + 1;
    char *root = root_folder();
    struct claims *claims = xcalloc(1, sizeof *claims);
    claims->files = (struct claim_files){root, xasprintf("%s/%s", root, host->inventory_id),
                                         name_from_database, NULL};
    claims->byte = byte_of(kind, geteuid(), hash);
    if (claim_files_prepare(&claims->files, &(bool){false}, err) == 0)
        return claims;
    error_wrap(err, "claims (GPULOT_CLAIMS chooses their folder)");
    claims_free(claims);
    return NULL;
}

void claims_free(struct claims *claims)
{
    if (!claims)
        return;
    free(claims->files.root);
    free(claims->files.folder);
    free(claims);
}

void claims_name_users(struct claims *claims, struct label (*name)(uid_t uid, void *context),
                       void *context)
{
    claims->files.name_user = name;
    claims->files.context = context;
}

static char *card_path(const struct claims *claims, const char *uuid)
{
    char *path = xasprintf("%s/%s", claims->files.folder, uuid);
    for (char *c = path + strlen(claims->files.folder) + 1; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) || *c == '-' ? *c : '_');
    return path;
}

static int card_open(struct card *card, const struct claims *claims, const char *uuid,
                     struct error *err)
{
    AUTO_FREE char *path = card_path(claims, uuid);
    *card = (struct card){xasprintf("%s" PERSISTENT_SUFFIX, path), .fd = -1};
    if (claim_files_prepare(&claims->files, &card->privileged, err) < 0)
        return -1;
    card->fd = claim_files_open(&claims->files, path, card->privileged, err);
    return card->fd < 0 ? -1 : 0;
}

static int name_rival(const struct claims *claims, off_t byte, struct error *err)
{
    const struct claim_files *files = &claims->files;
    switch (kind_of(byte)) {
    case MANAGER_DAEMON:
        return error_set(err, ERROR_BUSY, "claimed by another gpulotd, of user %s",
                         files->name_user((uid_t)(byte >> HASH_BITS), files->context).text);
    case MANAGER_NOMAD:
        return error_set(err, ERROR_BUSY, "claimed by gpulot-nomad");
    case MANAGER_KUBERNETES:
        return error_set(err, ERROR_BUSY, "claimed by gpulot-kube");
    default:
        return error_set(err, ERROR_BUSY, "claimed by another manager");
    }
}

/* Fails if any of these bytes is locked. A `length` of 0 reaches to the end. */
static int check_range(const struct claims *claims, const struct card *card, off_t start,
                       off_t length, struct error *err)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    if (fcntl(card->fd, F_OFD_GETLK, &lock) < 0)
        return error_errno(err, errno, "cannot read claims in %s", claims->files.folder);
    return lock.l_type == F_UNLCK ? 0 : name_rival(claims, lock.l_start, err);
}

/* The byte of the manager that the link names, NO_CLAIM or UNKNOWN_CLAIM. */
static off_t read_persistent(const char *path)
{
    char target[64] = "";
    int64_t byte = 0;
    if (readlink(path, target, sizeof target - 1) < 0 && errno == ENOENT)
        return NO_CLAIM;
    if (!string_starts(target, PERSISTENT_VERSION) ||
        integer_parse(target + strlen(PERSISTENT_VERSION), 1, INT64_MAX, &byte, NULL) < 0)
        return UNKNOWN_CLAIM;
    return byte;
}

/* As read_persistent, but root honours only files that root made. Hard links do not count, since a
 * user can link to any file of root's that they may write. */
static off_t heeded_persistent(const struct card *card)
{
    struct stat status;
    if (card->privileged && (lstat(card->persistent_path, &status) < 0 || status.st_uid != 0 ||
                             (S_ISREG(status.st_mode) && status.st_nlink > 1)))
        return NO_CLAIM;
    return read_persistent(card->persistent_path);
}

/* Check locks first: a persistent claim is made under a lock, so we see one or the other. */
static int check_rivals(const struct claims *claims, const struct card *card, struct error *err)
{
    if (check_range(claims, card, 0, claims->byte, err) < 0 ||
        check_range(claims, card, claims->byte + 1, 0, err) < 0)
        return -1;
    off_t byte = heeded_persistent(card);
    if (byte == NO_CLAIM || byte == claims->byte)
        return 0;
    if (kind_of(byte) == MANAGER_NOMAD)
        error_set(err, ERROR_BUSY,
                  "claimed by gpulot-nomad, now stopped, until `gpulot-nomad withdraw`");
    else
        name_rival(claims, byte, err);
    return claim_files_blame(&claims->files, card->persistent_path, err);
}

static int check_root_locks(const struct claims *claims, const struct card *card, struct error *err)
{
    for (enum manager_kind kind = MANAGER_DAEMON; kind <= MANAGER_KUBERNETES; kind++) {
        if (check_range(claims, card, byte_of(kind, 0, 0), 1 << HASH_BITS, err) < 0)
            return -1;
    }
    return 0;
}

static int lock_card(const struct claims *claims, const struct card *card, struct error *err)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = claims->byte, .l_len = 1};
    if (fcntl(card->fd, F_OFD_SETLK, &lock) < 0) {
        /* Only a write lock conflicts with a read lock, and no manager takes write locks. */
        return errno == EAGAIN
                   ? error_set(err, ERROR_BUSY, "claimed by another manager")
                   : error_errno(err, errno, "cannot lock a file in %s", claims->files.folder);
    }
    flock(card->fd, LOCK_SH | LOCK_NB); /* systemd-tmpfiles skips files that have a flock */
    return 0;
}

int claim_take(const struct claims *claims, const char *card_uuid, struct error *err)
{
    AUTO_CARD struct card card;
    /* Lock before checking, so that of two racing managers at least one sees the other. */
    if (card_open(&card, claims, card_uuid, err) < 0 || lock_card(claims, &card, err) < 0 ||
        check_rivals(claims, &card, err) < 0)
        return -1;
    return fd_take(&card.fd);
}

int claim_check(const struct claims *claims, const char *card_uuid, struct error *err)
{
    AUTO_CARD struct card card;
    return card_open(&card, claims, card_uuid, err) < 0 ? -1 : check_rivals(claims, &card, err);
}

int claim_persist(const struct claims *claims, const char *card_uuid, struct error *err)
{
    AUTO_CARD struct card card;
    if (card_open(&card, claims, card_uuid, err) < 0)
        return -1;
    /* While our claim persists, any other lock belongs to a manager that is about to be refused.
     * The exception is root's lock, since root ignores a user's persistent claim. */
    if (heeded_persistent(&card) == claims->byte) {
        if (lock_card(claims, &card, err) < 0 ||
            (geteuid() != 0 && check_root_locks(claims, &card, err) < 0))
            return -1;
        return fd_take(&card.fd);
    }
    /* Check before locking too: a plugin retries often, and its lock would hinder the holder. */
    if (check_rivals(claims, &card, err) < 0 || lock_card(claims, &card, err) < 0 ||
        check_rivals(claims, &card, err) < 0)
        return -1;
    if (card.privileged && claim_files_discard(&claims->files, card.persistent_path, err) < 0)
        return -1;
    AUTO_FREE char *target = xasprintf(PERSISTENT_VERSION "%" PRId64, (int64_t)claims->byte);
    if (symlink(target, card.persistent_path) == 0)
        return fd_take(&card.fd);
    const char *blamed = errno == EEXIST ? card.persistent_path : claims->files.folder;
    error_errno(err, errno, "cannot make a persistent claim");
    return claim_files_blame(&claims->files, blamed, err);
}

static int withdraw(const struct claims *claims, const char *card_name, struct strings *freed,
                    struct error *err)
{
    AUTO_CARD struct card card;
    bool opened = card_open(&card, claims, card_name, NULL) == 0;
    off_t byte = read_persistent(card.persistent_path);
    if (byte == NO_CLAIM || byte == UNKNOWN_CLAIM || kind_of(byte) != kind_of(claims->byte) ||
        (byte != claims->byte && opened && check_range(claims, &card, byte, 1, NULL) < 0))
        return 0;
    if (unlink(card.persistent_path) < 0) {
        error_errno(err, errno, "cannot remove a persistent claim");
        return claim_files_blame(&claims->files, card.persistent_path, err);
    }
    strings_add(freed, card_name);
    return 0;
}

int claims_withdraw(const struct claims *claims, struct strings *freed, struct error *err)
{
    DIR *folder = opendir(claims->files.folder);
    if (!folder) {
        error_errno(err, errno, "cannot read claims");
        return claim_files_blame(&claims->files, claims->files.folder, err);
    }
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        const char *suffix = strchrnul(entry->d_name, '.');
        AUTO_FREE char *card_name = xstrndup(entry->d_name, (size_t)(suffix - entry->d_name));
        if (*card_name && string_equal(suffix, PERSISTENT_SUFFIX))
            result = withdraw(claims, card_name, freed, err);
    }
    closedir(folder);
    return result;
}

void claim_release(int claim)
{
    fcntl(claim, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

bool claim_was_removed(int claim)
{
    struct stat status;
    return fstat(claim, &status) == 0 && status.st_nlink == 0;
}

int64_t claim_clock_ms(void)
{
    return ticks_now() * 1000 / sysconf(_SC_CLK_TCK);
}

static off_t mark_byte(int64_t now_ms, int64_t since_ms)
{
    return (MAX(now_ms, 0) / MARK_PERIOD_MS % MARK_PERIODS) << MARK_TIME_BITS | since_ms;
}

int claim_await(const struct claims *claims, const char *card_uuid, int64_t since_ms,
                struct error *err)
{
    AUTO_FREE char *name = xasprintf("%s" MARKS_SUFFIX, card_uuid);
    AUTO_CARD struct card marks;
    struct flock lock = {
        .l_type = F_RDLCK, .l_start = mark_byte(claim_clock_ms(), since_ms), .l_len = 1};
    if (card_open(&marks, claims, name, err) < 0)
        return -1;
    if (fcntl(marks.fd, F_OFD_SETLK, &lock) < 0)
        return error_errno(err, errno, "cannot lock a file in %s", claims->files.folder);
    return fd_take(&marks.fd);
}

bool claim_is_awaited(const struct claims *claims, const char *card_uuid, int64_t since_ms)
{
    AUTO_FREE char *name = xasprintf("%s" MARKS_SUFFIX, card_uuid);
    AUTO_FREE char *path = card_path(claims, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    int64_t now_ms = claim_clock_ms();
    for (int64_t ago_ms = 0; fd >= 0 && since_ms > 0 && ago_ms <= MARK_PERIOD_MS;
         ago_ms += MARK_PERIOD_MS) {
        struct flock lock = {
            .l_type = F_WRLCK, .l_start = mark_byte(now_ms - ago_ms, 0), .l_len = since_ms};
        if (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
            return true;
    }
    return false;
}

bool claim_is_daemons(const struct claims *claims, const char *card_uuid, int64_t uid)
{
    AUTO_CARD struct card card;
    off_t start = byte_of(MANAGER_DAEMON, uid == UNKNOWN ? 0 : (uid_t)uid, 0);
    off_t length = (off_t)1 << (uid == UNKNOWN ? HASH_BITS + UID_BITS : HASH_BITS);
    return card_open(&card, claims, card_uuid, NULL) == 0 &&
           check_range(claims, &card, start, length, NULL) < 0;
}
