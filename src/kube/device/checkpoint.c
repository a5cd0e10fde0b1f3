#include "kube/device/checkpoint.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "kube/common/object.h"

#define CHECKPOINT_MAX_BYTES (64 << 20)

void kube_checkpoint_update(struct kube_checkpoint *checkpoint, const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/kubelet_internal_checkpoint", folder);
    struct stat file = {0};
    if (stat(path, &file) == 0 && file.st_ctim.tv_sec == checkpoint->changed.tv_sec &&
        file.st_ctim.tv_nsec == checkpoint->changed.tv_nsec)
        return;
    strings_clear(&checkpoint->resources);
    checkpoint->changed = file.st_ctim;
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, CHECKPOINT_MAX_BYTES, &contents, NULL) < 0)
        return;
    AUTO_JSON json_t *document = json_loadb(text_get(&contents), contents.length, 0, NULL);
    const char *resource;
    json_t *ids;
    json_object_foreach (kube_field(document, "Data", "RegisteredDevices"), resource, ids)
        strings_add(&checkpoint->resources, resource);
}

void kube_checkpoint_clear(struct kube_checkpoint *checkpoint)
{
    strings_clear(&checkpoint->resources);
}
