#include "probe/enumerate.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "nvml/status.h"
#include "probe/links.h"
#include "probe/meters.h"
#include "probe/mps.h"
#include "probe/sysfs.h"

static void free_cards(struct enumerator *nvml)
{
    for (size_t i = 0; i < nvml->card_count; i++)
        free(nvml->cards[i].listing.processes);
    free(nvml->cards);
    free(nvml->links);
}

static void forget_cards(struct enumerator *nvml, size_t count)
{
    free_cards(nvml);
    nvml->cards = xcalloc(count, sizeof *nvml->cards);
    nvml->links = xcalloc(count * count, sizeof *nvml->links);
    nvml->card_count = count;
}

static enum driver_state explain_status(int status, struct error *err)
{
    switch (status) {
    case NVML_ERROR_DRIVER_NOT_LOADED:
    case NVML_ERROR_LIBRARY_NOT_FOUND:
        error_set(err, ERROR_NOT_FOUND, "the NVIDIA driver is not loaded");
        return DRIVER_ABSENT;
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        error_set(err, ERROR_SYSTEM,
                  "driver/library version mismatch: NVIDIA's library was upgraded under the "
                  "running kernel module; reload the module or reboot");
        return DRIVER_MISMATCHED;
    default:
        error_set(err, ERROR_SYSTEM, "the NVIDIA driver says: %s (NVML error %d)",
                  nvml_status_text(status), status);
        return DRIVER_FAILED;
    }
}

/* Loads and starts whatever has not been yet, and counts the cards. */
static enum driver_state reach_driver(struct enumerator *nvml, struct simulated_host *host,
                                      unsigned *count, struct error *err)
{
    struct library *library = &nvml->library;
    progress_mark(nvml->progress, nvml->started ? STEP_DRIVER : STEP_START);
    if (!library->shutdown && library_load(library, nvml->simulated, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? DRIVER_ABSENT : DRIVER_FAILED;
    if (library->refresh)
        library->refresh(host);
    if (*host->problem) {
        error_set(err, ERROR_INVALID, "%s", host->problem);
        return DRIVER_FAILED;
    }

    nvml->outdated = nvml->started && (host->library_replaced || library_was_replaced(library));
    if (nvml->outdated)
        return explain_status(NVML_ERROR_LIB_RM_VERSION_MISMATCH, err);
    if (nvml->simulated || !nvml->started)
        nvml->has_nvswitch = nvml->simulated ? host->has_nvswitch : sysfs_has_nvswitch("");

    int status =
        nvml->started ? NVML_SUCCESS : LIBRARY_CALL_EITHER(library->init, library->init_v1);
    nvml->started = status == NVML_SUCCESS;
    if (status == NVML_SUCCESS)
        status = LIBRARY_CALL_EITHER(library->count, library->count_v1, count);
    if (status == NVML_SUCCESS)
        return DRIVER_OK;
    *count = 0;
    nvml->needs_restart = true;
    return status == NVML_ERROR_GPU_NOT_FOUND ? DRIVER_OK : explain_status(status, err);
}

static void read_versions(const struct library *library, struct node *node)
{
    char version[sizeof node->driver_version] = "";
    if (LIBRARY_CALL(library->driver_version, version, sizeof version) == NVML_SUCCESS)
        STRING_COPY(node->driver_version, version);
    int cuda = 0;
    if (LIBRARY_CALL_EITHER(library->cuda_version, library->cuda_version_v1, &cuda) ==
            NVML_SUCCESS &&
        cuda > 0) {
        node->cuda_major = cuda / 1000;
        node->cuda_minor = cuda % 1000 / 10;
    }
}

static void read_links(struct enumerator *nvml, struct node *node, size_t index)
{
    const struct card *card = &nvml->cards[index];
    for (size_t i = 0; card->described && i < index; i++) {
        const struct card *other = &nvml->cards[i];
        if (!other->described)
            continue;
        struct link *link = &nvml->links[index * nvml->card_count + i];
        if (card->redescribed || other->redescribed)
            *link = links_read_pair(card, other, &nvml->library);
        if (link->nvlinks || link->pcie)
            node_set_link(node, index, i, *link);
    }
}

static void read_cards(struct enumerator *nvml, const struct probe_request *request,
                       struct node *node)
{
    struct card_scan scan = {
        .processes = request->needs.processes,
        .driver_version = node->driver_version,
        .has_nvswitch = nvml->has_nvswitch,
        .has_mps = request->needs.processes && mps_control_is_running(nvml->simulated),
    };
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (request->skipped >> i & 1) {
            nvml->cards[i].described = false;
            continue;
        }
        progress_mark(nvml->progress, (int)i);
        scan.relists = request->needs.relisted >> i & 1;
        card_read(&nvml->cards[i], &nvml->library, &scan, &node->gpus[i]);
        read_links(nvml, node, i);
        if (node->gpus[i].health != HEALTH_HEALTHY)
            continue;
        event_monitor_watch(&nvml->monitor, &nvml->library, &nvml->cards[i]);
        if (request->needs.meters)
            node->gpus[i].meters = meters_read(nvml->cards[i].device, &nvml->library);
    }
}

struct node *enumerator_scan(struct enumerator *nvml, const struct probe_request *request)
{
    struct simulated_host host = {.cpus = UNKNOWN, .ram_mib = UNKNOWN};
    struct error problem = {0};
    unsigned count = 0;
    enum driver_state state = reach_driver(nvml, &host, &count, &problem);
    if (count > NODE_MAX_GPUS)
        error_set(&problem, ERROR_REFUSED, "only the first %d of %u cards are used", NODE_MAX_GPUS,
                  count);

    struct node *node = node_new("", MIN(count, NODE_MAX_GPUS));
    node->driver_state = state;
    STRING_COPY(node->driver_problem, problem.text);
    node->cpu_milli = host.cpus == UNKNOWN ? UNKNOWN : host.cpus * 1000;
    node->ram_mib = host.ram_mib;
    STRING_COPY(node->machine_type, host.machine_type);
    node->may_set_modes = geteuid() == 0 || host.anyone_sets_modes;

    if (node->gpu_count != nvml->card_count || host.edition != nvml->edition)
        forget_cards(nvml, node->gpu_count);
    nvml->edition = host.edition;
    if (state == DRIVER_OK)
        read_versions(&nvml->library, node);
    read_cards(nvml, request, node);
    if (node->gpu_count) {
        progress_mark(nvml->progress, STEP_DRIVER);
        event_monitor_report(&nvml->monitor, &nvml->library, node);
    }
    return node;
}

int enumerator_set_mode(struct enumerator *nvml, const struct node *node, const char *uuid,
                        enum compute_mode mode, struct error *err)
{
    if (node->driver_state != DRIVER_OK)
        return error_set(err, ERROR_SYSTEM, "%s", node->driver_problem);
    const struct mig_slice *slice = NULL;
    const struct gpu *gpu = node_find(node, uuid, &slice);
    if (!gpu)
        return error_set(err, ERROR_NOT_FOUND, "no card with that UUID answers");
    if (gpu->health != HEALTH_HEALTHY)
        return error_set(err, ERROR_SYSTEM, "%s", gpu->health_reason);
    progress_mark(nvml->progress, gpu->index);
    return card_set_mode(&nvml->cards[gpu->index], &nvml->library, mode, err);
}

void enumerator_clear(struct enumerator *nvml)
{
    event_monitor_clear(&nvml->monitor, &nvml->library);
    if (nvml->started)
        nvml->library.shutdown();
    free_cards(nvml);
    *nvml = (struct enumerator){0};
}
