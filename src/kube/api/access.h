/* access.h - the API server's address and certificate authority, and our credentials. */
#pragma once
#include "base/error.h"
#include "base/text.h"

/* PEM text, in a file that is read for each connection or else in `data`. Both may be empty. */
struct kube_pem {
    char *file;
    struct text data;
};

struct kube_access {
    char *server; /* https://HOST:PORT */
    struct kube_pem authority, certificate, key;
    char *token, *token_file;
};

/* Reads the current context of `kubeconfig` or, if that is NULL, the pod's service account. Refuses
 * unverified servers and credential plugins. Clear `access` even after a failure. */
MUST_USE int kube_access_read(struct kube_access *access, const char *kubeconfig,
                              struct error *err);
void kube_access_clear(struct kube_access *access);

/* Reads the token afresh, since the kubelet rotates it. NULL if none. The caller frees it. */
char *kube_access_token(const struct kube_access *access);
