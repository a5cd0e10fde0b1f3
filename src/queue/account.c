#include "queue/account.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "request/request.h"

void accounts_clear(struct accounts *accounts)
{
    for (size_t i = 0; i < accounts->count; i++) {
        free(accounts->items[i]->classes.items);
        free(accounts->items[i]);
    }
    for (size_t i = 0; i < accounts->project_count; i++) {
        free(accounts->projects[i]->name);
        free(accounts->projects[i]);
    }
    for (size_t i = 0; i < accounts->user_count; i++)
        free(accounts->user_quotas[i]);
    free(accounts->items);
    free(accounts->projects);
    free(accounts->user_quotas);
    *accounts = (struct accounts){0};
}

struct project *accounts_project(struct accounts *accounts, const char *name)
{
    for (size_t i = 0; i < accounts->project_count; i++) {
        if (string_equal(accounts->projects[i]->name, name))
            return accounts->projects[i];
    }
    struct project *project = xcalloc(1, sizeof *project);
    *project = (struct project){xstrdup(name), .weight = 1, .quota.max_gpus = UNKNOWN};
    return *ARRAY_PUSH(accounts->projects, accounts->project_count) = project;
}

struct account *accounts_get(struct accounts *accounts, unsigned owner, const char *project_name)
{
    struct project *project = project_name ? accounts_project(accounts, project_name) : NULL;
    struct quota *quota = NULL;
    for (size_t i = 0; i < accounts->count; i++) {
        struct account *account = accounts->items[i];
        if (account->owner == owner && account->project == project)
            return account;
        quota = account->owner == owner ? account->quota : quota;
    }
    if (!quota) {
        quota = xmemdup(&(struct quota){.max_gpus = UNKNOWN}, sizeof *quota);
        *ARRAY_PUSH(accounts->user_quotas, accounts->user_count) = quota;
    }
    struct account *account = xcalloc(1, sizeof *account);
    *account = (struct account){owner, project, .quota = quota};
    return *ARRAY_PUSH(accounts->items, accounts->count) = account;
}

void accounts_advance(struct accounts *accounts, int64_t now_ms, int64_t half_life_s)
{
    for (size_t i = 0; i < accounts->project_count; i++) {
        accounts->projects[i]->gpu_s = 0;
        accounts->projects[i]->least_gpu_s = INFINITY;
    }
    for (size_t i = 0; i < accounts->count; i++) {
        struct account *account = accounts->items[i];
        struct project *project = account->project;
        usage_advance(&account->usage, now_ms, half_life_s);
        if (project)
            project->gpu_s += account->usage.gpu_s;
        if (project && account->classes.count)
            project->least_gpu_s = fmin(project->least_gpu_s, account->usage.gpu_s);
    }
}

bool quota_could_allow(const struct quota *quota, int64_t gpu_milli)
{
    return quota->max_gpus == UNKNOWN || gpu_milli <= quota->max_gpus * WHOLE_MILLI;
}

struct quota *account_quota_passed(const struct account *account, int64_t gpu_milli)
{
    struct quota *quotas[] = {account->quota, account->project ? &account->project->quota : NULL};
    struct quota *passed = NULL;
    for (size_t i = 0; i < ARRAY_LEN(quotas) && quotas[i]; i++) {
        if (!quota_could_allow(quotas[i], gpu_milli))
            return quotas[i];
        if (!passed && !quota_could_allow(quotas[i], quotas[i]->held_milli + gpu_milli))
            passed = quotas[i];
    }
    return passed;
}
