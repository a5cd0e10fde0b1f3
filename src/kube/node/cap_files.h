/* cap_files.h - the files that cap a container's shares, put where its runtime can mount them. */
#pragma once
#include "kube/common/program.h"

/* Each has this path in a container. The loader's own list, unlike LD_PRELOAD, cannot replace an
 * image's variable or be replaced by a pod's. */
#define KUBE_CAP_LIBRARY "/usr/local/lib/gpulot/libgpulot-cap.so"
#define KUBE_CAP_LIST "/etc/ld.so.preload"

/* Copies them out of the plugin's image. Running containers keep the ones that they have. */
MUST_USE int kube_cap_files_install(const struct kube_program *program, struct error *err);

/* Where the host has the one with this path in a container. The caller frees it. */
char *kube_cap_host_path(const struct kube_program *program, const char *container_path);
