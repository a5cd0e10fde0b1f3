/* The checks of the driver and the cards. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/output.h"
#include "doctor/checks.h"
#include "inventory/unaccounted.h"

static bool is_released(const struct context *context)
{
    const json_t *driver = json_object_get(context->status, "driver");
    return string_equal(json_get_string(driver, "state", ""), driver_state_name(DRIVER_RELEASED));
}

/* What is done to a card while nothing has the driver open. The caller frees it. */
static char *while_released(int index, const char *command)
{
    return xasprintf(
        "'gpulot drain --release %d', then as root 'nvidia-smi -i %d %s', then 'gpulot resume %d'",
        index, index, command, index);
}

const char *doctor_driver(struct context *context)
{
    static const char *const remedies[] = {
        [DRIVER_ABSENT] =
            "install the driver and load its module; in a container, pass the cards in",
        [DRIVER_MISMATCHED] = ("'gpulot drain --release', let running jobs finish, reload the "
                               "nvidia modules, and 'gpulot resume'; or reboot"),
        [DRIVER_HUNG] = "read 'dmesg' and reboot; if the cards are only slow, raise probe_deadline",
        [DRIVER_RELEASED] = "'gpulot resume' takes it up again",
        [DRIVER_FAILED] = "mend the cause that is named; 'dmesg' may say more",
    };
    const struct node *node = context->node;
    if (node->driver_state != DRIVER_RELEASED && is_released(context))
        context_report(context, LEVEL_WARNING, remedies[DRIVER_RELEASED],
                       "gpulotd has released the driver, and grants no card");
    if (node->driver_state != DRIVER_OK)
        context_report(context, LEVEL_ERROR, remedies[node->driver_state], "%s",
                       node->driver_problem);
    else if (*node->driver_problem)
        context_report(context, LEVEL_WARNING, "divide the boards into fewer parts", "%s",
                       node->driver_problem);
    else if (*node->driver_version)
        context_report(context, LEVEL_OK, NULL, "NVIDIA's driver %s answers", node->driver_version);
    if (node->driver_state == DRIVER_OK && node_has_vendor(node, VENDOR_AMD))
        context_report(context, LEVEL_OK, NULL, "the amdgpu driver answers");
    return "the driver answers";
}

static void find_sickness(struct context *context, const struct gpu *gpu, const char *health,
                          const char *reason)
{
    bool drained = string_equal(health, health_name(HEALTH_DRAINED));
    AUTO_FREE char *reset = while_released(gpu->index, "-r");
    AUTO_TEXT struct text cure = {0};
    if (drained)
        text_addf(&cure, "'gpulot resume %d' puts it back", gpu->index);
    else if (string_equal(health, health_name(HEALTH_LOST)))
        text_add(&cure, "check its power and its seating, and reboot");
    else if (gpu->recovery == RECOVERY_REBOOT)
        text_add(&cure, "reboot, and replace the card if the fault returns");
    else if (gpu->transient && !gpu->hangs)
        text_add(&cure, "as root, 'systemctl restart nvidia-fabricmanager'; if CUDA works here all "
                        "the same, set require_fabric: false");
    else
        text_addf(&cure, "%s; replace it if the fault returns", reset);
    context_report(context, drained ? LEVEL_WARNING : LEVEL_ERROR, cure.data, "GPU %d is %s: %s",
                   gpu->index, health, reason);
}

/* Only a daemon knows of earlier Xids. */
static void examine_slices(struct context *context, const struct gpu *gpu, const json_t *judged)
{
    const json_t *slices = json_object_get(judged, "mig");
    AUTO_FREE char *reset = while_released(gpu->index, "-r");
    for (size_t i = 0; i < (judged ? json_array_size(slices) : gpu->slice_count); i++) {
        const json_t *slice = json_array_get(slices, i);
        if (judged
                ? string_equal(json_get_string(slice, "health", ""), health_name(HEALTH_UNHEALTHY))
                : *gpu->slices[i].fault)
            context_report(context, LEVEL_ERROR, reset, "a slice of GPU %d is unhealthy: %s",
                           gpu->index,
                           judged ? cell_of(slice, "health_reason").text : gpu->slices[i].fault);
    }
}

static void examine_usable_card(struct context *context, const struct gpu *gpu)
{
    AUTO_FREE char *mode = xasprintf("as root, 'nvidia-smi -i %d -c DEFAULT'", gpu->index);
    AUTO_FREE char *mig_off = while_released(gpu->index, "-mig 0");
    AUTO_FREE char *mig = xasprintf(
        "as root, make slices with 'nvidia-smi mig -i %d -cgi PROFILE -C'; or to turn MIG off, %s",
        gpu->index, mig_off);
    AUTO_FREE char *reset = while_released(gpu->index, "-r");
    if (gpu->compute_mode == COMPUTE_MODE_PROHIBITED)
        context_report(context, LEVEL_WARNING, mode, "GPU %d is in compute mode prohibited",
                       gpu->index);
    if (gpu->mig_mode == MIG_ENABLED && !gpu->slice_count)
        context_report(context, LEVEL_WARNING, mig, "GPU %d has MIG on and no slices", gpu->index);
    if (gpu->faults.remap_pending == 1)
        context_report(context, LEVEL_WARNING, reset,
                       "GPU %d has a bad memory row yet to be remapped", gpu->index);
}

/* Only a daemon knows of drains, of earlier Xids, and of what has been resumed. */
static void examine_card(struct context *context, const struct gpu *gpu)
{
    const json_t *judged =
        gpu_answers(gpu) && !is_released(context) ? context_daemon_card(context, gpu) : NULL;
    const char *health = json_get_string(judged, "health", health_name(gpu->health));
    bool with_node = json_get_string(context->status, "drain_reason", NULL) &&
                     string_equal(health, health_name(HEALTH_DRAINED));
    if (with_node || string_equal(health, health_name(HEALTH_HEALTHY))) {
        examine_usable_card(context, gpu);
        examine_slices(context, gpu, judged);
    } else if (gpu->health != HEALTH_INACCESSIBLE) {
        find_sickness(context, gpu, health,
                      judged ? cell_of(judged, "health_reason").text : gpu->health_reason);
    }
}

const char *doctor_cards(struct context *context)
{
    const struct node *node = context->node;
    if (!node->gpu_count && node->driver_state == DRIVER_OK)
        context_report(context, LEVEL_WARNING,
                       "look for the cards in 'lspci' and 'dmesg'; in a container, pass them in",
                       "the driver lists no card");
    if (json_get_string(context->status, "drain_reason", NULL))
        context_report(context, LEVEL_WARNING, "'gpulot resume' puts it back", "%s is drained: %s",
                       node->name, cell_of(context->status, "drain_reason").text);
    for (size_t i = 0; i < node->gpu_count; i++)
        examine_card(context, &node->gpus[i]);
    if (!node->gpu_count)
        return NULL;
    if (is_released(context))
        return "no card reports a fault";
    return context->status
               ? "every card is in service"
               : "no card reports a fault (drains and past Xids show while a daemon runs)";
}

const char *doctor_memory(struct context *context)
{
    const struct node *node = context->node;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        /* A daemon leaves out what its own jobs may have. */
        int64_t mib = json_get_integer(context_daemon_card(context, gpu), "unaccounted_mib",
                                       unaccounted_mib(gpu));
        struct unaccounted_rule rule =
            unaccounted_rule(node, gpu, NULL, context->config->foreign_ignore_mib);
        bool blocks = mib > rule.ignored_mib;
        if (!blocks && mib <= DRIVER_SLACK_MIB)
            continue;
        AUTO_FREE char *remedy = xasprintf(
            "if no work is running there, set foreign.ignore_mib in gpulot.yaml above %" PRId64,
            mib);
        context_report(
            context, blocks ? LEVEL_WARNING : LEVEL_OK, blocks ? remedy : NULL,
            "GPU %d has %" PRId64 " MiB in use that no process accounts for, %s; it is probably %s",
            gpu->index, mib,
            blocks ? "so jobs for the whole card wait" : "which keeps no job off it", rule.cause);
    }
    return NULL;
}

const char *doctor_persistence(struct context *context)
{
    const struct node *node = context->node;
    AUTO_TEXT struct text off = {0};
    bool known = false;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        known = known || gpu->meters.persistence_on != UNKNOWN;
        if (gpu->meters.persistence_on == 0)
            text_addf(&off, "%sGPU %d", off.length ? ", " : "", gpu->index);
    }
    if (off.length)
        context_report(
            context, LEVEL_WARNING,
            "as root, 'systemctl enable --now nvidia-persistenced', or 'nvidia-smi -pm 1'",
            "persistence mode is off on %s: an unused card takes seconds to wake, and "
            "forgets its compute mode and its count of memory errors",
            text_get(&off));
    return known ? "persistence mode is on" : NULL;
}
