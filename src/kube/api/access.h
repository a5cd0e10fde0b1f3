/* access.h - where the API server is, how to know it, and who we are to it. */
#pragma once
#include "base/error.h"
#include "base/text.h"

/* PEM, in a file that is read for each connection or else in `data`. It may have neither. */
struct kube_pem {
    char *file;
    struct text data;
};

struct kube_access {
    char *server; /* https://HOST:PORT */
    struct kube_pem authority, certificate, key;
    char *token, *token_file;
};

/* From the current context of `kubeconfig` or, if that is NULL, the pod's service account. What
 * would leave the server unverified, or needs a plugin, is refused. Clear it after a failure too.
 */
MUST_USE int kube_access_read(struct kube_access *access, const char *kubeconfig,
                              struct error *err);
void kube_access_clear(struct kube_access *access);

/* The token as it is now, since the kubelet rotates it; or NULL. The caller frees it. */
char *kube_access_token(const struct kube_access *access);
