/* Apart from claim.c, which names users: the static client links this, and cannot link NSS. */
#include <fcntl.h>

#include "claim/claim.h"

void claim_release(int claim)
{
    fcntl(claim, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}
