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
#include "base/units.h"

/* Each manager takes a read lock on one byte, whose offset is its name: kind, uid, and a hash of
 * its identity. So its own claims never clash, even across a restart; any lock on another byte is a
 * rival's and says whose; and nobody needs leave to write. Releases must agree on this layout. */
#define HASH_BITS 27
#define UID_BITS 32

/* A standing claim is a symbolic link beside the card's file, whose target is "1:BYTE". A link is
 * made whole in one step, and anyone can read it. One in any other form is a rival's. */
#define STANDING_SUFFIX ".standing"
#define STANDING_VERSION "1:"

struct claims {
    char *folder;
    off_t byte;
};

struct claims *claims_open(const struct host_identity *host, enum manager_kind kind,
                           const char *identity, struct error *err)
{
    const char *chosen = getenv("GPULOT_CLAIMS");
    AUTO_FREE char *root = chosen && *chosen ? path_absolute(chosen)
                                             : xasprintf("%s/gpulot-claims", host_shared_folder());
    AUTO_FREE char *folder = xasprintf("%s/%s", root, host->world);
    if (folder_make_shared(root, err) < 0 || folder_make_shared(folder, err) < 0) {
        error_wrap(err, "claims (GPULOT_CLAIMS chooses their folder)");
        return NULL;
    }
    uint64_t hash = bytes_hash(identity, strlen(identity)) % ((1U << HASH_BITS) - 1) + 1;
    struct claims *claims = xcalloc(1, sizeof *claims);
    claims->folder = TAKE(folder);
    claims->byte = (off_t)(((uint64_t)kind << UID_BITS | geteuid()) << HASH_BITS | hash);
    return claims;
}

void claims_free(struct claims *claims)
{
    if (!claims)
        return;
    free(claims->folder);
    free(claims);
}

static char *card_path(const struct claims *claims, const char *card_uuid)
{
    char *path = xasprintf("%s/%s", claims->folder, card_uuid);
    for (char *c = path + strlen(claims->folder) + 1; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) || *c == '-' ? *c : '_');
    return path;
}

static int open_card(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

/* Under another name first, so that our umask never shuts another user out. */
static int create_card(const struct claims *claims, const char *path, struct error *err)
{
    AUTO_FREE char *root =
        xstrndup(claims->folder, (size_t)(strrchr(claims->folder, '/') - claims->folder));
    if (folder_make_shared(root, err) < 0 || folder_make_shared(claims->folder, err) < 0)
        return -1;
    AUTO_FREE char *draft = xasprintf("%s/.XXXXXX", claims->folder);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, errno, "cannot claim it in %s", claims->folder);
    int errnum = fchmod(fd, 0444) == 0 && link(draft, path) == 0 ? 0 : errno;
    unlink(draft);
    return errnum && errnum != EEXIST ? error_errno(err, errnum, "cannot make %s", path) : 0;
}

static int name_rival(off_t byte, struct error *err)
{
    uint64_t name = (uint64_t)byte >> HASH_BITS;
    switch (name >> UID_BITS) {
    case MANAGER_DAEMON:
        return error_set(err, ERROR_BUSY, "claimed by another gpulotd, of user %s",
                         account_label((uid_t)name).text);
    case MANAGER_NOMAD:
        return error_set(err, ERROR_BUSY, "claimed by gpulot-nomad");
    case MANAGER_KUBERNETES:
        return error_set(err, ERROR_BUSY, "claimed by gpulot-kube");
    default:
        return error_set(err, ERROR_BUSY, "claimed by another manager");
    }
}

static int check_locks(const struct claims *claims, int fd, struct error *err)
{
    struct flock sides[] = {
        {.l_type = F_WRLCK, .l_start = 0, .l_len = claims->byte},
        {.l_type = F_WRLCK, .l_start = claims->byte + 1, .l_len = 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(sides); i++) {
        if (fcntl(fd, F_OFD_GETLK, &sides[i]) < 0)
            return error_errno(err, errno, "cannot read claims in %s", claims->folder);
        if (sides[i].l_type != F_UNLCK)
            return name_rival(sides[i].l_start, err);
    }
    return 0;
}

static enum manager_kind kind_of(off_t byte)
{
    return (enum manager_kind)((uint64_t)byte >> (HASH_BITS + UID_BITS));
}

/* Sets *byte to whose standing claim is on the card, or to 0 if there is none. */
static int read_standing(const char *card, off_t *byte, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s" STANDING_SUFFIX, card);
    char target[64] = "";
    int64_t number = 0;
    if (readlink(path, target, sizeof target - 1) < 0 && errno == ENOENT) {
        *byte = 0;
        return 0;
    }
    if (!string_starts(target, STANDING_VERSION) ||
        integer_parse(target + strlen(STANDING_VERSION), 1, INT64_MAX, &number, NULL) < 0)
        return error_set(err, ERROR_BUSY, "claimed by another manager, through %s", path);
    *byte = number;
    return 0;
}

/* Locks first: a standing claim is made under its maker's lock, so one or the other is seen. */
static int check_rivals(const struct claims *claims, const char *card, int fd, struct error *err)
{
    off_t byte = 0;
    if ((fd >= 0 && check_locks(claims, fd, err) < 0) || read_standing(card, &byte, err) < 0)
        return -1;
    if (!byte || byte == claims->byte)
        return 0;
    if (kind_of(byte) == MANAGER_NOMAD)
        return error_set(err, ERROR_BUSY,
                         "claimed by gpulot-nomad, now stopped, until `gpulot-nomad withdraw`");
    return name_rival(byte, err);
}

static int lock_card(const struct claims *claims, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open_card(path);
    if (fd < 0 && errno == ENOENT) {
        if (create_card(claims, path, err) < 0)
            return -1;
        fd = open_card(path);
    }
    struct flock lock = {.l_type = F_RDLCK, .l_start = claims->byte, .l_len = 1};
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &lock) < 0)
        return error_errno(err, errno, "cannot claim %s", path);
    flock(fd, LOCK_SH | LOCK_NB); /* the kind of lock that keeps systemd-tmpfiles away */
    return fd_take(&fd);
}

int claim_take(const struct claims *claims, const char *card_uuid, struct error *err)
{
    AUTO_FREE char *path = card_path(claims, card_uuid);
    /* Lock, then look: of two rivals at least one sees the other. */
    AUTO_CLOSE int fd = lock_card(claims, path, err);
    return fd < 0 || check_rivals(claims, path, fd, err) < 0 ? -1 : fd_take(&fd);
}

int claim_check(const struct claims *claims, const char *card_uuid, struct error *err)
{
    AUTO_FREE char *path = card_path(claims, card_uuid);
    AUTO_CLOSE int fd = open_card(path);
    if (fd < 0 && errno != ENOENT)
        return error_errno(err, errno, "cannot read the claim %s", path);
    return check_rivals(claims, path, fd, err);
}

int claim_stand(const struct claims *claims, const char *card_uuid, struct error *err)
{
    AUTO_FREE char *path = card_path(claims, card_uuid);
    off_t byte = 0;
    if (read_standing(path, &byte, err) < 0)
        return -1;
    /* While ours stands, another lock can only be that of a rival who is about to be refused. */
    if (byte == claims->byte)
        return lock_card(claims, path, err);
    /* A plugin asks again and again, and its lock would get in the holder's way each time. */
    if (claim_check(claims, card_uuid, err) < 0)
        return -1;
    AUTO_CLOSE int fd = claim_take(claims, card_uuid, err);
    if (fd < 0)
        return -1;
    AUTO_FREE char *link_path = xasprintf("%s" STANDING_SUFFIX, path);
    AUTO_FREE char *target = xasprintf(STANDING_VERSION "%" PRId64, (int64_t)claims->byte);
    if (symlink(target, link_path) < 0)
        return error_errno(err, errno, "cannot make %s", link_path);
    return fd_take(&fd);
}

static bool is_locked_at(int fd, off_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static int withdraw(const struct claims *claims, const char *card_name, struct strings *freed,
                    struct error *err)
{
    AUTO_FREE char *path = card_path(claims, card_name);
    AUTO_CLOSE int fd = open_card(path);
    off_t byte = 0;
    if (read_standing(path, &byte, NULL) < 0 || !byte || kind_of(byte) != kind_of(claims->byte) ||
        (byte != claims->byte && is_locked_at(fd, byte)))
        return 0;
    AUTO_FREE char *link_path = xasprintf("%s" STANDING_SUFFIX, path);
    if (unlink(link_path) < 0)
        return error_errno(err, errno, "cannot remove %s", link_path);
    strings_add(freed, card_name);
    return 0;
}

int claims_withdraw(const struct claims *claims, struct strings *freed, struct error *err)
{
    DIR *folder = opendir(claims->folder);
    if (!folder)
        return error_errno(err, errno, "cannot read claims in %s", claims->folder);
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        const char *suffix = strchrnul(entry->d_name, '.');
        AUTO_FREE char *card_name = xstrndup(entry->d_name, (size_t)(suffix - entry->d_name));
        if (string_equal(suffix, STANDING_SUFFIX))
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
