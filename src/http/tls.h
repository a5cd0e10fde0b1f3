/* tls.h - HTTPS, as the `transport` of a server's plan. A program that calls this links OpenSSL. */
#pragma once
#include "http/server.h"

/* The two PEM files are read again, for the next connection, when the certificate changes. Their
 * paths are borrowed. */
struct http_transport *http_tls_new(const char *certificate, const char *key, struct error *err);

/* Free the server first. Accepts NULL. */
void http_tls_free(struct http_transport *transport);
