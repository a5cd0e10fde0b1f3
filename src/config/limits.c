#include "config/limits.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#define AT(field) offsetof(struct user_limits, field)
#define WEIGHT_MAX 1000000

static const struct user_limits none = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,
                                        UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};

const struct setting limit_settings[] = {
    {"gpus", AT(gpus), .read = setting_count},
    {"time", AT(time_s), .read = setting_period},
    {"jobs", AT(jobs), .read = setting_count},
    {"priority", AT(priority), .read = setting_count},
    {"grace", AT(grace_s), .read = setting_period},
    {"default_time", AT(default_time_s), .read = setting_period},
    {"idle", AT(idle_s), .read = setting_period},
    {"ram", AT(ram_mib), .read = setting_size},
    {"reserve", AT(reserve_s), .read = setting_period},
    {0},
};

struct limits_config limits_defaults(void)
{
    struct limits_config config = {.general = none};
    config.general.jobs = 1000000;
    return config;
}

void limits_config_clear(struct limits_config *config)
{
    for (size_t i = 0; i < config->rule_count; i++)
        free(config->rules[i].user);
    for (size_t i = 0; i < config->project_count; i++) {
        free(config->projects[i].name);
        strings_clear(&config->projects[i].members);
    }
    free(config->rules);
    free(config->projects);
    strings_clear(&config->groups);
}

int limits_read_users(const json_t *node, void *target, struct error *err)
{
    struct limits_config *config = target;
    json_t *users = yaml_value(node), *limits;
    if (!json_is_object(users))
        return error_set(err, ERROR_INVALID, "expected 'USER: {gpus: 4}' lines");
    const char *user;
    json_object_foreach (users, user, limits) {
        struct user_rule *rule = ARRAY_PUSH(config->rules, config->rule_count);
        *rule = (struct user_rule){xstrdup(user), none};
        if (settings_read(limits, limit_settings, &rule->limits, err) < 0)
            return -1;
    }
    return 0;
}

static int read_weight(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    return text ? milli_parse(text, WEIGHT_MAX, target, err) : -1;
}

static int read_members(const json_t *node, void *target, struct error *err)
{
    struct strings *members = target;
    if (setting_strings(node, members, err) < 0)
        return -1;
    for (size_t i = 0; i < members->count; i++) {
        const char *member = members->items[i];
        if (!member[*member == '@'] || strchr(member, ','))
            return error_set(
                err, ERROR_INVALID,
                "'%.80s' is not one user or group; write a list, as in [user1, \"@vision\"]",
                member);
    }
    return 0;
}

static const struct setting project_settings[] = {
    {"members", offsetof(struct project_config, members), .read = read_members},
    {"weight", offsetof(struct project_config, weight_milli), .read = read_weight},
    {"limits", offsetof(struct project_config, limits), .section = limit_settings},
    {0},
};

static bool is_project_name(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) ||
           (length && name[length] && strchr("-_.", name[length])))
        length++;
    return length && length <= PROJECT_NAME_MAX_BYTES && !name[length];
}

int limits_read_projects(const json_t *node, void *target, struct error *err)
{
    struct limits_config *config = target;
    json_t *projects = yaml_value(node), *settings;
    if (!json_is_object(projects) || json_object_size(projects) > PROJECTS_MAX)
        return error_set(err, ERROR_INVALID, "expected up to %d 'NAME: {members: [USER]}' lines",
                         PROJECTS_MAX);
    const char *name;
    json_object_foreach (projects, name, settings) {
        if (!is_project_name(name))
            return error_set(
                err, ERROR_INVALID,
                "line %d: '%.80s': a project's name is up to %d letters, digits and - _ .",
                yaml_line(settings), name, PROJECT_NAME_MAX_BYTES);
        struct project_config *project = ARRAY_PUSH(config->projects, config->project_count);
        *project = (struct project_config){xstrdup(name), .weight_milli = 1000, .limits = none};
        if (settings_read(settings, project_settings, project, err) < 0)
            return -1;
        if (project->limits.jobs != UNKNOWN || project->limits.reserve_s != UNKNOWN)
            return error_set(
                err, ERROR_INVALID,
                "line %d: %s: the limits jobs and reserve are for users, and not for a project",
                yaml_line(settings), name);
        for (size_t i = 0; i < project->members.count; i++) {
            const char *member = project->members.items[i];
            if (*member == '@' && !strings_contain(&config->groups, member + 1))
                strings_add(&config->groups, member + 1);
        }
        if (config->groups.count > PROJECTS_MAX)
            return error_set(err, ERROR_INVALID, "they name more than %d groups", PROJECTS_MAX);
    }
    return 0;
}

const struct project_config *limits_find_project(const struct limits_config *config,
                                                 const char *name)
{
    for (size_t i = 0; name && i < config->project_count; i++) {
        if (string_equal(config->projects[i].name, name))
            return &config->projects[i];
    }
    return NULL;
}

static void override(struct user_limits *limits, const struct user_limits *particular)
{
    for (const struct setting *key = limit_settings; key->key; key++) {
        int64_t value = *(const int64_t *)((const char *)particular + key->offset);
        if (value != UNKNOWN)
            *(int64_t *)((char *)limits + key->offset) = value;
    }
}

struct user_limits limits_of_user(const struct limits_config *config, const char *name,
                                  unsigned uid, const char *project_name)
{
    char number[16];
    snprintf(number, sizeof number, "%u", uid);
    struct user_limits limits = config->general;
    const struct project_config *project = limits_find_project(config, project_name);
    if (project)
        override(&limits, &project->limits);
    limits.gpus = config->general.gpus;
    for (size_t i = 0; i < config->rule_count; i++) {
        const struct user_rule *rule = &config->rules[i];
        if (string_equal(rule->user, name) || string_equal(rule->user, number))
            override(&limits, &rule->limits);
    }
    return limits;
}

static int64_t lesser(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? MAX(a, b) : MIN(a, b);
}

int64_t limits_least_idle_s(const struct limits_config *config)
{
    int64_t least_s = config->general.idle_s;
    for (size_t i = 0; i < config->rule_count; i++)
        least_s = lesser(least_s, config->rules[i].limits.idle_s);
    for (size_t i = 0; i < config->project_count; i++)
        least_s = lesser(least_s, config->projects[i].limits.idle_s);
    return least_s;
}
