#include "base/account.h"

#include <pwd.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"

struct label account_label(uid_t uid)
{
    struct label label;
    const struct passwd *account = getpwuid(uid);
    if (account)
        STRING_COPY(label.text, account->pw_name);
    else
        snprintf(label.text, sizeof label.text, "%u", uid);
    return label;
}

char *account_home(uid_t uid)
{
    const struct passwd *account = getpwuid(uid);
    return account && *account->pw_dir ? xstrdup(account->pw_dir) : NULL;
}

char *account_shell(uid_t uid)
{
    const struct passwd *account = getpwuid(uid);
    return account && *account->pw_shell ? xstrdup(account->pw_shell) : NULL;
}

int64_t account_uid(const char *label)
{
    int64_t uid = UNKNOWN;
    if (integer_parse(label, 0, UINT32_MAX, &uid, NULL) == 0)
        return uid;
    const struct passwd *account = getpwnam(label);
    return account ? (int64_t)account->pw_uid : UNKNOWN;
}
