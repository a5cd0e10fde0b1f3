#include "http/tls.h"

#include <errno.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/log.h"

struct tls {
    struct http_transport transport;
    const char *certificate, *key;
    SSL_CTX *context;
    struct timespec certificate_changed;
};

static int load_certificate(struct tls *tls, struct error *err)
{
    struct stat file;
    if (stat(tls->certificate, &file) < 0)
        return error_errno(err, errno, "%s", tls->certificate);
    if (tls->context && file.st_ctim.tv_sec == tls->certificate_changed.tv_sec &&
        file.st_ctim.tv_nsec == tls->certificate_changed.tv_nsec)
        return 0;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_use_certificate_chain_file(context, tls->certificate) ||
        !SSL_CTX_use_PrivateKey_file(context, tls->key, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context)) {
        char cause[256];
        ERR_error_string_n(ERR_get_error(), cause, sizeof cause);
        ERR_clear_error();
        SSL_CTX_free(context);
        return error_set(err, ERROR_INVALID, "cannot use %s with %s: %s", tls->certificate,
                         tls->key, cause);
    }
    SSL_CTX_free(tls->context);
    tls->context = context;
    tls->certificate_changed = file.st_ctim;
    return 0;
}

static struct bufferevent *accept_tls(struct http_transport *transport, struct event_base *base)
{
    struct tls *tls = CONTAINER_OF(transport, struct tls, transport);
    struct error err = {0};
    if (load_certificate(tls, &err) < 0)
        log_notice("keeping the old certificate: %s", err.text);
    return bufferevent_openssl_socket_new(base, -1, SSL_new(tls->context),
                                          BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

struct http_transport *http_tls_new(const char *certificate, const char *key, struct error *err)
{
    struct tls *tls = xcalloc(1, sizeof *tls);
    *tls = (struct tls){{accept_tls}, certificate, .key = key};
    if (load_certificate(tls, err) == 0)
        return &tls->transport;
    free(tls);
    return NULL;
}

void http_tls_free(struct http_transport *transport)
{
    if (!transport)
        return;
    struct tls *tls = CONTAINER_OF(transport, struct tls, transport);
    SSL_CTX_free(tls->context);
    free(tls);
}
