/* cdi.h - the CDI specification through which a claim's variables and the cap reach its containers.
 *
 * It has a device for each request. Where there are several, one more is for a container that has
 * the whole claim, since of two values for one variable a container keeps the last.
 *
 * Device nodes and the driver's libraries come from the host's own specification if it has one, and
 * otherwise from NVIDIA's runtime, by NVIDIA_VISIBLE_DEVICES. */
#pragma once
#include "kube/common/program.h"
#include "kube/device/prepared.h"

/* Stands for all of a claim's requests. It is not a name that a request can have. */
#define KUBE_ALL_REQUESTS "*"

/* Whether the claim has more than one request. */
bool kube_cdi_has_all_requests(const struct kube_claim *claim);

/* The qualified name of a request's device. The caller frees it. */
char *kube_cdi_id(const struct kube_claim *claim, const char *request);

json_t *kube_cdi_spec(const struct kube_claim *claim, const struct kube_program *program);
MUST_USE int kube_cdi_write(const struct kube_claim *claim, const struct kube_program *program,
                            struct error *err);

/* An absent file is no failure. The UID must be plain. */
MUST_USE int kube_cdi_remove(const char *uid, const struct kube_program *program,
                             struct error *err);

/* Whether the host's specifications of --cdi-kind name each of the claim's cards by its UUID. */
bool kube_cdi_host_has_cards(const struct kube_claim *claim, const struct kube_options *options);
