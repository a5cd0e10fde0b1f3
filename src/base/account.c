#include "base/account.h"

#include <pwd.h>
#include <stdio.h>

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
