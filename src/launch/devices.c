#include "launch/devices.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/strings.h"

#define NVIDIA_MAJOR 195
#define DRM_MAJOR 226
/* A bus id has eight digits for its domain, and the kernel's names have at least four. */
#define SPARE_DOMAIN_DIGITS 4

#define AUTO_GLOB AUTO(globfree)

static void deny(struct devices *denied, dev_t number)
{
    for (size_t i = 0; i < denied->count; i++) {
        if (denied->numbers[i] == number)
            return;
    }
    *ARRAY_PUSH(denied->numbers, denied->count) = number;
}

static void deny_node(struct devices *denied, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISCHR(status.st_mode))
        deny(denied, status.st_rdev);
}

/* By number as well as by name, since the node may be made later. */
static void deny_drm_node(const struct device_roots *roots, const char *name,
                          struct devices *denied)
{
    AUTO_FREE char *path = xasprintf("%s/dri/%s", roots->dev, name);
    deny(denied,
         makedev(DRM_MAJOR, (unsigned)strtoul(name + strcspn(name, "0123456789"), NULL, 10)));
    deny_node(denied, path);
}

/* `device` is a folder in sysfs. */
static void deny_drm_nodes_of(const struct device_roots *roots, const char *device,
                              struct devices *denied)
{
    AUTO_FREE char *pattern = xasprintf("%s/%s/drm/{card,renderD}[0-9]*", roots->sys, device);
    AUTO_GLOB glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        deny_drm_node(roots, basename(found.gl_pathv[i]), denied);
}

/* All AMD cards share /dev/kfd, but it serves a process only those whose render node it may open.
 * A board's own nodes are those of its first partition. */
static void deny_drm_nodes(const struct device_roots *roots, const struct gpu *gpu,
                           struct devices *denied)
{
    if (gpu->vendor == VENDOR_AMD && gpu->minor != UNKNOWN) {
        AUTO_FREE char *render = xasprintf("renderD%d", gpu->minor);
        AUTO_FREE char *device = xasprintf("class/drm/%s/device", render);
        deny_drm_node(roots, render, denied);
        if (roots->sys)
            deny_drm_nodes_of(roots, device, denied);
    }
    if (!roots->sys || !*gpu->pci_bus_id || gpu->amd.partition > 0)
        return;
    const char *id = gpu->pci_bus_id;
    AUTO_FREE char *device =
        xasprintf("bus/pci/devices/%s", id + MIN(strspn(id, "0"), SPARE_DOMAIN_DIGITS));
    for (char *c = device; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    deny_drm_nodes_of(roots, device, denied);
}

static bool minor_is_granted(const struct node *node, const struct grant *grant, int64_t minor)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct gpu *gpu = node_find(node, grant->gpus[i].card_uuid, NULL);
        if (gpu && gpu->vendor == VENDOR_NVIDIA && gpu->minor == minor)
            return true;
    }
    return false;
}

/* The nodes of cards that the driver does not list, or that have never told their minor. */
static void deny_other_nvidia_nodes(const struct device_roots *roots, const struct node *node,
                                    const struct grant *grant, struct devices *denied)
{
    AUTO_FREE char *pattern = xasprintf("%s/nvidia[0-9]*", roots->dev);
    AUTO_GLOB glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *digits = basename(found.gl_pathv[i]) + strlen("nvidia");
        int64_t minor = 0;
        if (integer_parse(digits, 0, INT32_MAX, &minor, NULL) == 0 &&
            !minor_is_granted(node, grant, minor))
            deny_node(denied, found.gl_pathv[i]);
    }
}

/* The kernel chooses the number, and lists it as "236 nvidia-caps". 0 if it has none. */
static unsigned capability_major(const struct device_roots *roots)
{
    AUTO_FREE char *path = xasprintf("%s/devices", roots->proc);
    AUTO_FREE char *text = file_read_value(path);
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text ? text : "", '\n');
    for (size_t i = 0; i < lines.count; i++) {
        char *name = NULL;
        unsigned long number = strtoul(lines.items[i], &name, 10);
        if (string_equal(name, " nvidia-caps"))
            return (unsigned)number;
    }
    return 0;
}

/* `key` is what follows the card's name in a line of mig-minors. */
static bool opens_own_slice(const char *key, const struct gpu *gpu, const struct grant *grant)
{
    for (const struct mig_slice *slice = gpu->slices;
         slice && slice < gpu->slices + gpu->slice_count; slice++) {
        AUTO_FREE char *outer = xasprintf("gi%d/access ", slice->gpu_instance);
        AUTO_FREE char *inner =
            xasprintf("gi%d/ci%d/access ", slice->gpu_instance, slice->compute_instance);
        if ((string_starts(key, outer) || string_starts(key, inner)) &&
            grant_find(grant, slice->uuid))
            return true;
    }
    return false;
}

/* A slice is reached through its card's node and two capability nodes. The driver lists one for
 * every instance that could ever be made, so those that are made later are closed too. */
static void deny_other_slices(const struct device_roots *roots, const struct gpu *gpu,
                              const struct grant *grant, struct devices *denied)
{
    AUTO_FREE char *path = xasprintf("%s/driver/nvidia-caps/mig-minors", roots->proc);
    AUTO_FREE char *minors = file_read_value(path), *card = xasprintf("gpu%d/", gpu->minor);
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, minors ? minors : "", '\n');
    unsigned major = capability_major(roots);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (!string_starts(line, card) || opens_own_slice(line + strlen(card), gpu, grant))
            continue;
        unsigned minor = (unsigned)strtoul(line + strcspn(line, " "), NULL, 10);
        AUTO_FREE char *node = xasprintf("%s/nvidia-caps/nvidia-cap%u", roots->dev, minor);
        deny_node(denied, node);
        if (major)
            deny(denied, makedev(major, minor));
    }
}

void devices_not_granted(const struct device_roots *roots, const struct node *node,
                         const struct grant *grant, struct devices *denied)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (grant_find(grant, gpu->uuid)) {
            if (gpu->mig_mode == MIG_ENABLED)
                deny_other_slices(roots, gpu, grant, denied);
            continue;
        }
        /* By number, since the driver makes a node only when someone first wants it. */
        if (gpu->vendor == VENDOR_NVIDIA && gpu->minor != UNKNOWN)
            deny(denied, makedev(NVIDIA_MAJOR, (unsigned)gpu->minor));
        deny_drm_nodes(roots, gpu, denied);
    }
    if (node_can_hide_cards(node))
        deny_other_nvidia_nodes(roots, node, grant, denied);
}
