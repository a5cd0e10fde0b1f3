/* account.h - users as the system's database has them. */
#pragma once
#include <sys/types.h>

#include "base/units.h"

/* The user's name, or the number if there is none. */
struct label account_label(uid_t uid);

/* Of a name, or of a number as account_label gives it. UNKNOWN if there is no such user. */
int64_t account_uid(const char *label);
/* NULL if there is no such user, or the field is empty. The caller frees the result. */
char *account_home(uid_t uid);
char *account_shell(uid_t uid);
