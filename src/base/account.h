/* account.h - users as the system's database has them. */
#pragma once
#include <sys/types.h>

#include "base/units.h"

/* The user's name, or the number if there is none. */
struct label account_label(uid_t uid);
