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
