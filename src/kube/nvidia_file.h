/* nvidia_file.h - the config file of NVIDIA's device plugin and gpu-feature-discovery. */
#pragma once
#include "kube/options.h"

/* Sets the time-slicing, and adds to `values` each flag that is not there yet. A key that is
 * unknown or not supported is an error that names its line. */
MUST_USE int kube_nvidia_file_read(const char *path, struct kube_options *options,
                                   struct error *err);
