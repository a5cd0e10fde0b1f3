/* checkpoint.h - the resources that the kubelet takes for a device plugin's.
 *
 * It goes on doing so for five minutes after a plugin has stopped, and only its checkpoint file
 * says when that is over. */
#pragma once
#include <time.h>

#include "base/strings.h"

/* Zero has not been read yet. */
struct kube_checkpoint {
    struct strings resources;
    struct timespec changed;
};

/* Reads the file in the device plugins' folder, if it has changed. With no file there are none. */
void kube_checkpoint_update(struct kube_checkpoint *checkpoint, const char *folder);
void kube_checkpoint_clear(struct kube_checkpoint *checkpoint);
