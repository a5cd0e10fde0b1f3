/* The checks of the driver and the cards. */
#include "base/alloc.h"
#include "base/output.h"
#include "doctor/checks.h"

const char *doctor_driver(struct context *context)
{
    static const char *const remedies[] = {
        [DRIVER_ABSENT] =
            "install the driver and load its module; in a container, pass the cards in",
        [DRIVER_MISMATCHED] = "let running jobs finish, then reload the nvidia modules or reboot",
        [DRIVER_HUNG] = "read 'dmesg' and reboot; if the cards are only slow, raise probe_deadline",
        [DRIVER_FAILED] = "mend the cause that is named; 'dmesg' may say more",
    };
    const struct node *node = context->node;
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

static void find_sickness(struct context *context, int index, const char *health,
                          const char *reason)
{
    bool drained = string_equal(health, health_name(HEALTH_DRAINED));
    const char *cure = string_equal(health, health_name(HEALTH_LOST))
                           ? "check its power and its seating, and reboot"
                           : "reset the card or reboot, and replace it if the fault returns";
    AUTO_FREE char *resume = xasprintf("'gpulot resume %d' puts it back", index);
    context_report(context, drained ? LEVEL_WARNING : LEVEL_ERROR, drained ? resume : cure,
                   "GPU %d is %s: %s", index, health, reason);
}

static void examine_usable_card(struct context *context, const struct gpu *gpu)
{
    AUTO_FREE char *mode = xasprintf("as root, 'nvidia-smi -i %d -c DEFAULT'", gpu->index);
    AUTO_FREE char *mig =
        xasprintf("as root, make slices with 'nvidia-smi mig -i %d -cgi PROFILE -C', or turn MIG "
                  "off with 'nvidia-smi -i %d -mig 0'",
                  gpu->index, gpu->index);
    AUTO_FREE char *reset = xasprintf("when it is idle, 'nvidia-smi -i %d -r' as root", gpu->index);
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
    bool answers = gpu->health == HEALTH_HEALTHY || gpu->set_aside;
    const json_t *judged = answers ? context_daemon_card(context, gpu) : NULL;
    const char *health = json_get_string(judged, "health", health_name(gpu->health));
    bool with_node = json_get_string(context->status, "drain_reason", NULL) &&
                     string_equal(health, health_name(HEALTH_DRAINED));
    if (with_node || string_equal(health, health_name(HEALTH_HEALTHY)))
        examine_usable_card(context, gpu);
    else if (gpu->health != HEALTH_INACCESSIBLE)
        find_sickness(context, gpu->index, health,
                      judged ? cell_of(judged, "health_reason").text : gpu->health_reason);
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
    return context->status
               ? "every card is in service"
               : "no card reports a fault (drains and past Xids show while a daemon runs)";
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
