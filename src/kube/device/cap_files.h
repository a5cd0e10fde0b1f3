/* cap_files.h - installs the files that cap a container's shares where a runtime can mount them. */
#pragma once
#include "kube/common/program.h"

/* Paths in a container. Unlike LD_PRELOAD, the list cannot clash with an image's or pod's value. */
#define KUBE_CAP_LIBRARY "/usr/local/lib/gpulot/libgpulot-cap.so"
#define KUBE_CAP_LIST "/etc/ld.so.preload"

/* Both, and then NULL. */
extern const char *const kube_cap_files[];

/* Copies the files out of the plugin's image. Running containers keep their old copies. */
MUST_USE int kube_cap_files_install(const struct kube_program *program, struct error *err);

void kube_cap_files_remove(const struct kube_program *program);

/* The host path of the file that a container sees at `container_path`. The caller frees it. */
char *kube_cap_host_path(const struct kube_program *program, const char *container_path);
