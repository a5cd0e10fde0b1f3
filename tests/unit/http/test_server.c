#include <arpa/inet.h>
#include <errno.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "http/reply.h"
#include "http/tls.h"
#include "unit.h"

#define PATIENCE_MS 60000
#define CLOSING "Connection: close\r\n"

struct site {
    struct event_base *base;
    struct http_server *server;
    struct evhttp_request *held; /* the last request for /later */
};

static void echo(struct evhttp_request *request, json_t *body, void *context)
{
    (void)context;
    http_reply_json(request, HTTP_OK, json_incref(body));
}

static void hold(struct evhttp_request *request, json_t *body, void *site)
{
    (void)body;
    ((struct site *)site)->held = request;
}

static const struct http_route routes[] = {
    {"/healthz", false, http_serve_health}, {"/echo", true, echo}, {"/later", false, hold}, {0}};

static void site_open(struct site *site, struct http_limits limits, struct http_transport *tls)
{
    struct error err = {0};
    *site = (struct site){.base = event_base_new()};
    const struct http_plan plan = {NULL, "127.0.0.1:0", tls, routes, NULL, site, limits};
    site->server = http_server_new(site->base, &plan, &err);
    assert_string_equal(err.text, "");
}

static void site_close(struct site *site)
{
    http_server_free(site->server);
    event_base_free(site->base);
}

static void serve_a_moment(const struct site *site, int64_t began_ms)
{
    assert_true(clock_steady_ms() - began_ms < PATIENCE_MS);
    event_base_loopexit(site->base, &(struct timeval){0, 1000});
    event_base_dispatch(site->base);
}

static int dial(const struct site *site, const char *request)
{
    struct sockaddr_in to = {AF_INET, htons((uint16_t)http_server_port(site->server)),
                             .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&to, sizeof to), 0);
    assert_int_equal(fd_write_all(fd, request, strlen(request), NULL), 0);
    return fd;
}

/* Returns false at the end of the connection. */
static bool receive_some(int fd, struct text *reply)
{
    char bytes[4096];
    ssize_t length = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (length > 0)
        text_add_bytes(reply, bytes, (size_t)length);
    return length > 0 || (length < 0 && errno == EAGAIN);
}

/* Closes `fd`. The caller frees the result. */
static char *receive_all(const struct site *site, int fd)
{
    struct text reply = {0};
    for (int64_t began_ms = clock_steady_ms(); receive_some(fd, &reply);)
        serve_a_moment(site, began_ms);
    close(fd);
    text_add(&reply, "");
    return text_take(&reply);
}

static void await_held(const struct site *site)
{
    for (int64_t began_ms = clock_steady_ms(); !site->held;)
        serve_a_moment(site, began_ms);
}

static void test_routes(void **state)
{
    (void)state;
    static const struct {
        const char *request, *status, *part;
    } cases[] = {
        {"GET /healthz?x HTTP/1.1\r\n" CLOSING "\r\n", " 200 ", "\r\n\r\nok"},
        {"GET /none HTTP/1.1\r\n" CLOSING "\r\n", " 404 ", "no such route"},
        {"GET /echo HTTP/1.1\r\n" CLOSING "\r\n", " 405 ", "Allow: POST"},
        {"DELETE /healthz HTTP/1.1\r\n\r\n", " 405 ", "use GET"},
        {"POST /echo HTTP/1.1\r\n" CLOSING "Content-Length: 8\r\n\r\n{\"a\": 1}", " 200 ",
         "{\"a\":1}"},
        {"POST /echo HTTP/1.1\r\n" CLOSING "Content-Length: 2\r\n\r\n[]", " 400 ", "JSON object"},
        {"POST /echo HTTP/1.1\r\nContent-Length: 9000000\r\n\r\n", " 413 ", ""},
    };
    struct site site;
    site_open(&site, (struct http_limits){0}, NULL);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *reply = receive_all(&site, dial(&site, cases[i].request));
        assert_contains(reply, cases[i].status);
        assert_contains(reply, cases[i].part);
    }
    assert_true(http_server_busy_s(site.server, &routes[1]) > 0);
    assert_true(http_server_busy_s(site.server, &routes[2]) == 0);
    site_close(&site);
}

static void test_a_new_connection_displaces_a_stalled_one_first(void **state)
{
    (void)state;
    struct site site;
    site_open(&site, (struct http_limits){.connections = 2}, NULL);
    int waiting = dial(&site, "GET /later HTTP/1.1\r\n" CLOSING "\r\n");
    await_held(&site);
    int stalled = dial(&site, "GET /hea");
    int latest = dial(&site, "GET /healthz HTTP/1.1\r\n" CLOSING "\r\n");
    AUTO_FREE char *served = receive_all(&site, latest), *nothing = receive_all(&site, stalled);
    assert_contains(served, " 200 ");
    assert_string_equal(nothing, "");
    http_reply_text(site.held, HTTP_OK, "at last");
    AUTO_FREE char *late = receive_all(&site, waiting);
    assert_contains(late, "at last");
    site_close(&site);
}

static void test_a_trickle_does_not_put_off_the_timeout(void **state)
{
    (void)state;
    struct site site;
    site_open(&site, (struct http_limits){1 << 20, .connections = 2, .timeout_ms = 200}, NULL);
    AUTO_CLOSE int fd = dial(&site, "GET /healthz HTTP/1.1\r\nX: ");
    AUTO_TEXT struct text reply = {0};
    for (int64_t began_ms = clock_steady_ms(); receive_some(fd, &reply);) {
        send(fd, "x", 1, MSG_NOSIGNAL);
        serve_a_moment(&site, began_ms);
    }
    assert_int_equal(reply.length, 0);
    site_close(&site);
}

static void test_bad_addresses(void **state)
{
    (void)state;
    struct site site;
    site_open(&site, (struct http_limits){0}, NULL);
    AUTO_FREE char *taken = http_authority("127.0.0.1", http_server_port(site.server));
    const char *const cases[][2] = {{"8080", "second: '8080' is not [HOST]:PORT"},
                                    {":65536", "is not [HOST]:PORT"},
                                    {taken, "Address already in use"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        assert_null(http_server_new(
            site.base, &(struct http_plan){.title = "second", .address = cases[i][0]}, &err));
        assert_contains(err.text, cases[i][1]);
    }
    site_close(&site);
}

/* One PEM file, with a key and its certificate. */
static void write_certificate(const char *path, long serial)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    ASN1_INTEGER_set(X509_get_serialNumber(certificate), serial);
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, EVP_sha256());
    FILE *file = fopen(path, "we");
    assert_true(PEM_write_X509(file, certificate) &&
                PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    fclose(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static long serial_served(const struct site *site)
{
    AUTO_CLOSE int fd = dial(site, "");
    evutil_make_socket_nonblocking(fd);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *client = SSL_new(context);
    SSL_set_fd(client, fd);
    for (int64_t began_ms = clock_steady_ms(); SSL_connect(client) != 1;)
        serve_a_moment(site, began_ms);
    long serial = ASN1_INTEGER_get(X509_get_serialNumber(SSL_get0_peer_certificate(client)));
    SSL_free(client);
    SSL_CTX_free(context);
    return serial;
}

static void test_a_changed_certificate_is_served_unless_it_is_bad(void **state)
{
    (void)state;
    char path[] = "/tmp/gpulot-test-XXXXXX";
    close(mkstemp(path));
    struct error err;
    assert_null(http_tls_new(path, path, &err));
    assert_contains(err.text, "cannot use");
    write_certificate(path, 1);
    struct http_transport *tls = http_tls_new(path, path, &err);
    struct site site;
    site_open(&site, (struct http_limits){0}, tls);
    assert_int_equal(serial_served(&site), 1);
    /* A file's times are coarse, so the first change may go unseen. */
    for (int64_t began_ms = clock_steady_ms(); serial_served(&site) != 2;) {
        write_certificate(path, 2);
        serve_a_moment(&site, began_ms);
    }
    unlink(path);
    assert_int_equal(serial_served(&site), 2);
    site_close(&site);
    http_tls_free(tls);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_routes),
        cmocka_unit_test(test_a_new_connection_displaces_a_stalled_one_first),
        cmocka_unit_test(test_a_trickle_does_not_put_off_the_timeout),
        cmocka_unit_test(test_bad_addresses),
        cmocka_unit_test(test_a_changed_certificate_is_served_unless_it_is_bad),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
