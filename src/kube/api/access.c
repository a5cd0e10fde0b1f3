#include "kube/api/access.h"

#include <openssl/evp.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text_file.h"
#include "config/yaml.h"

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"
#define TOKEN_MAX_BYTES (64 << 10)

static json_t *child(const json_t *node, const char *key)
{
    return json_object_get(yaml_value(node), key);
}

static const char *scalar(const json_t *node, const char *key)
{
    return json_get_string(child(node, key), "value", "");
}

/* Each of a kubeconfig's lists, such as `users`, has items {name: NAME, user: WHAT IS WANTED}. */
static const json_t *find_named(const json_t *root, const char *kind, const char *name,
                                struct error *err)
{
    AUTO_FREE char *key = xasprintf("%ss", kind);
    size_t i;
    json_t *item;
    json_array_foreach (yaml_value(child(root, key)), i, item) {
        if (string_equal(scalar(item, "name"), name) && child(item, kind))
            return child(item, kind);
    }
    error_set(err, ERROR_INVALID, "there is no %s named '%.80s'", kind, name);
    return NULL;
}

static char *path_beside(const char *kubeconfig, const char *path)
{
    const char *slash = strrchr(kubeconfig, '/');
    if (*path == '/' || !slash)
        return xstrdup(path);
    return xasprintf("%.*s/%s", (int)(slash - kubeconfig), kubeconfig, path);
}

static int read_pem(const json_t *node, const char *key, const char *kubeconfig,
                    struct kube_pem *pem, struct error *err)
{
    AUTO_FREE char *data_key = xasprintf("%s-data", key);
    const char *encoded = scalar(node, data_key);
    if (!*encoded) {
        pem->file = *scalar(node, key) ? path_beside(kubeconfig, scalar(node, key)) : NULL;
        return 0;
    }
    AUTO_FREE char *decoded = xcalloc(strlen(encoded) + 1, 1);
    if (EVP_DecodeBlock((uint8_t *)decoded, (const uint8_t *)encoded, (int)strlen(encoded)) < 0)
        return error_set(err, ERROR_INVALID, "line %d: %s is not base64",
                         yaml_line(child(node, data_key)), data_key);
    text_add(&pem->data, decoded);
    return 0;
}

static int refuse_unsupported(const json_t *node, struct error *err)
{
    static const char *const keys[] = {
        "insecure-skip-tls-verify",
        "tls-server-name",
        "proxy-url",
        "exec",
        "auth-provider",
        "username",
        "as",
    };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const json_t *field = child(node, keys[i]);
        if (field && !json_is_null(yaml_value(field)) &&
            !string_equal(scalar(node, keys[i]), "false"))
            return error_set(err, ERROR_INVALID, "line %d: %s is not supported", yaml_line(field),
                             keys[i]);
    }
    return 0;
}

static int read_context(struct kube_access *access, const json_t *root, const char *path,
                        struct error *err)
{
    const json_t *context = find_named(root, "context", scalar(root, "current-context"), err);
    if (!context)
        return -1;
    const json_t *cluster = find_named(root, "cluster", scalar(context, "cluster"), err);
    const json_t *user = cluster ? find_named(root, "user", scalar(context, "user"), err) : NULL;
    if (!user || refuse_unsupported(cluster, err) < 0 || refuse_unsupported(user, err) < 0)
        return -1;

    const char *server = scalar(cluster, "server");
    if (!string_starts(server, "https://"))
        return error_set(err, ERROR_INVALID, "the server '%.80s' is not https://", server);
    access->server = xstrndup(server, strlen(server) - (server[strlen(server) - 1] == '/'));
    if (*scalar(user, "tokenFile"))
        access->token_file = path_beside(path, scalar(user, "tokenFile"));
    else if (*scalar(user, "token"))
        access->token = xstrdup(scalar(user, "token"));
    if (read_pem(cluster, "certificate-authority", path, &access->authority, err) < 0 ||
        read_pem(user, "client-certificate", path, &access->certificate, err) < 0)
        return -1;
    return read_pem(user, "client-key", path, &access->key, err);
}

static int read_service_account(struct kube_access *access, struct error *err)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !port)
        return error_set(err, ERROR_NOT_FOUND,
                         "this is not a pod, so give --kubeconfig to reach the API server");
    bool ipv6 = strchr(host, ':') != NULL;
    access->server = xasprintf("https://%s%s%s:%s", ipv6 ? "[" : "", host, ipv6 ? "]" : "", port);
    access->authority.file = xstrdup(ACCOUNT_FOLDER "/ca.crt");
    access->token_file = xstrdup(ACCOUNT_FOLDER "/token");
    AUTO_TEXT struct text token = {0};
    return file_read(access->token_file, TOKEN_MAX_BYTES, &token, err);
}

int kube_access_read(struct kube_access *access, const char *kubeconfig, struct error *err)
{
    *access = (struct kube_access){0};
    if (!kubeconfig)
        return read_service_account(access, err);
    AUTO_TEXT struct text contents = {0};
    if (text_file_read(kubeconfig, YAML_MAX_BYTES, &contents, err) < 0)
        return -1;
    AUTO_JSON json_t *root = yaml_parse(text_get(&contents), err);
    if (!root || read_context(access, root, kubeconfig, err) < 0)
        return error_wrap(err, "%s", kubeconfig);
    return 0;
}

static void pem_clear(struct kube_pem *pem)
{
    free(pem->file);
    text_clear(&pem->data);
}

void kube_access_clear(struct kube_access *access)
{
    free(access->server);
    pem_clear(&access->authority);
    pem_clear(&access->certificate);
    pem_clear(&access->key);
    free(access->token);
    free(access->token_file);
}

char *kube_access_token(const struct kube_access *access)
{
    AUTO_TEXT struct text token = {0};
    if (!access->token_file || file_read(access->token_file, TOKEN_MAX_BYTES, &token, NULL) < 0)
        return xstrdup(access->token);
    return xstrndup(text_get(&token), strcspn(text_get(&token), " \r\n"));
}
