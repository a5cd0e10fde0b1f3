#include "api/logind.h"

#include <glob.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/text_file.h"

#define LAST_SYSTEM_UID 999

struct policy {
    bool kills, keeps_ipc;
    bool has_only, in_only;
    bool has_excluded, in_excluded;
};

static void read_users(char *value, const char *user, bool *has, bool *in)
{
    *has = *value != '\0';
    *in = *in && *has;
    for (const char *name; (name = strsep(&value, " \t"));)
        *in = *in || string_equal(name, user);
}

static void read_file(const char *path, const char *user, struct policy *policy)
{
    static const char *const truths[] = {"yes", "true", "on", "1", "y", "t"};
    AUTO_TEXT struct text contents = {0};
    if (text_file_read(path, 1 << 20, &contents, NULL) < 0)
        return;
    for (char *rest = contents.data, *value; (value = strsep(&rest, "\n"));) {
        const char *key = string_trim(strsep(&value, "="));
        if (!value)
            continue;
        value = string_trim(value);
        if (string_equal(key, "KillUserProcesses"))
            policy->kills = string_index(truths, ARRAY_LEN(truths), value) >= 0;
        else if (string_equal(key, "RemoveIPC"))
            policy->keeps_ipc = string_index(truths, ARRAY_LEN(truths), value) < 0;
        else if (string_equal(key, "KillOnlyUsers"))
            read_users(value, user, &policy->has_only, &policy->in_only);
        else if (string_equal(key, "KillExcludeUsers"))
            read_users(value, user, &policy->has_excluded, &policy->in_excluded);
    }
}

static int compare_base_names(const void *a, const void *b)
{
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    int order = strcmp(strrchr(first, '/'), strrchr(second, '/'));
    return order ? order : strcmp(second, first); /* /etc comes after /run and /usr, and wins */
}

static struct policy read_policy(const char *root, const char *user)
{
    struct policy policy = {0};
    AUTO_FREE char *main_file = xasprintf("%s/etc/systemd/logind.conf", root);
    read_file(main_file, user, &policy);
    AUTO_FREE char *pattern = xasprintf("%s/{usr/lib,run,etc}/systemd/logind.conf.d/*.conf", root);
    glob_t found = {0};
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_base_names);
    for (size_t i = 0; i < found.gl_pathc; i++)
        read_file(found.gl_pathv[i], user, &policy);
    globfree(&found);
    return policy;
}

static bool lingers(const char *root, const char *user)
{
    AUTO_FREE char *path = xasprintf("%s/var/lib/systemd/linger/%s", root, user);
    return access(path, F_OK) == 0;
}

bool logind_removes_ipc(const char *root)
{
    AUTO_FREE char *seats = xasprintf("%s/run/systemd/seats", root);
    AUTO_FREE char *booted = xasprintf("%s/run/systemd/system", root);
    return access(booted, F_OK) == 0 && access(seats, F_OK) == 0 &&
           !read_policy(root, "").keeps_ipc;
}

bool logind_spares_ipc_of(const char *root, const char *user, unsigned uid)
{
    return uid <= LAST_SYSTEM_UID || lingers(root, user);
}

/* Left unset it is taken as "no", as Debian, Ubuntu, Fedora and Arch build it. */
static bool kills_sessions(const char *root, const char *user)
{
    struct policy policy = read_policy(root, user);
    if (policy.has_excluded ? policy.in_excluded : string_equal(user, "root"))
        return false;
    return policy.has_only ? policy.in_only : policy.kills;
}

bool logind_would_kill(const char *root, const char *cgroup, const char *user, struct text *warning)
{

    bool in_session = strstr(cgroup, "/session-") != NULL;
    if (strstr(cgroup, "/system.slice/") || (lingers(root, user) && !in_session))
        return false;
    if (strstr(cgroup, "/user@")) {
        text_add(warning, "logind will end this job at your last logout; 'loginctl enable-linger' "
                          "prevents that");
        return true;
    }
    if (!kills_sessions(root, user))
        return false;
    text_add(warning,
             "logind will kill this job when you log out (KillUserProcesses). For later jobs, "
             "run 'loginctl enable-linger', 'gpulot daemon stop' and 'systemd-run --user "
             "--scope gpulot daemon start'");
    return true;
}
