#include "health/health.h"

#include "base/text.h"
#include "inventory/unit.h"

static PRINTF(2, 3) struct verdict unfit(enum health health, const char *format, ...)
{
    AUTO_TEXT struct text reason = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&reason, format, arguments);
    va_end(arguments);
    struct verdict verdict = {.health = health};
    STRING_COPY(verdict.reason, text_get(&reason));
    return verdict;
}

static struct verdict judge_mode(const struct gpu *gpu, enum card_use use)
{
    if (gpu->compute_mode == COMPUTE_MODE_PROHIBITED)
        return unfit(HEALTH_UNHEALTHY, "its compute mode is prohibited");
    bool admits_one = gpu->compute_mode == COMPUTE_MODE_EXCLUSIVE_PROCESS ||
                      gpu->compute_mode == COMPUTE_MODE_EXCLUSIVE_THREAD;
    if (admits_one && use == CARD_USE_SHARED)
        return unfit(HEALTH_UNHEALTHY, "it cannot be shared: its compute mode is %s",
                     compute_mode_name(gpu->compute_mode));
    return (struct verdict){.health = HEALTH_HEALTHY};
}

static struct verdict judge(const struct node *node, struct gpu_unit unit, enum card_use use)
{
    const struct gpu *gpu = unit.gpu;
    const struct mig_slice *slice = unit.slice;
    if (node->driver_state != DRIVER_OK && !(gpu && gpu->health == HEALTH_DRAINED))
        return unfit(HEALTH_UNHEALTHY, "driver %s: %s", driver_state_name(node->driver_state),
                     node->driver_problem);

    if (!gpu)
        return unfit(HEALTH_LOST, "lost: the driver does not list it");
    if (gpu->health == HEALTH_UNHEALTHY && *gpu->health_reason)
        return unfit(gpu->health, "%s", gpu->health_reason);
    if (gpu->health != HEALTH_HEALTHY)
        return unfit(gpu->health, "%s%s%s", health_name(gpu->health),
                     *gpu->health_reason ? ": " : "", gpu->health_reason);
    if (slice && *slice->fault)
        return unfit(HEALTH_UNHEALTHY, "%s", slice->fault);
    if (gpu->mig_mode == MIG_ENABLED && !slice)
        return unfit(HEALTH_UNHEALTHY, "MIG is on, so only its slices can be used");
    return judge_mode(gpu, use);
}

struct verdict health_judge(const struct node *node, const char *uuid, enum card_use use)
{
    struct gpu_unit unit = gpu_unit_find(node, uuid);
    struct verdict verdict = judge(node, unit, use);
    verdict.only_slow = unit.gpu && unit.gpu->hangs && unit.gpu->transient &&
                        !(unit.slice && *unit.slice->fault) &&
                        judge_mode(unit.gpu, use).health == HEALTH_HEALTHY;
    return verdict;
}
