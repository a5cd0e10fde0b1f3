/* files.h - the folders of claims and the cards' lock files, which any user may have made first.
 *
 * A manager that runs as root takes them over, so that no other user can remove or block them. */
#pragma once
#include <sys/stat.h>

#include "base/error.h"
#include "base/units.h"

struct claim_files {
    char *root, *folder; /* `folder` is in `root`, and holds one inventory's claims */
    struct label (*name_user)(uid_t uid, void *context);
    void *context;
};

/* Makes and checks both folders; call it before each use, since they may be deleted at any time.
 * *privileged says whether the caller is root and root owns both. Root cannot take a folder over
 * without CAP_CHOWN, or from within a user namespace; it then acts as any other user does. */
MUST_USE int claim_files_prepare(const struct claim_files *files, bool *privileged,
                                 struct error *err);

/* Opens a card's lock file, and makes it if need be. A privileged caller takes over another user's
 * file, which keeps its locks, and replaces anything else that a user has put at `path`. */
MUST_USE int claim_files_open(const struct claim_files *files, const char *path, bool privileged,
                              struct error *err);

/* Removes whatever is at `path`. For a privileged caller. */
MUST_USE int claim_files_discard(const struct claim_files *files, const char *path,
                                 struct error *err);

/* Adds " (user NAME owns PATH)" to the failure in *err, if `path` exists. Returns -1. */
int claim_files_blame(const struct claim_files *files, const char *path, struct error *err);
