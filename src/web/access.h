/* access.h - whom the server answers. */
#pragma once
#include "base/error.h"
#include "base/random.h"
#include "base/strings.h"

struct access {
    bool is_public;
    char token[RANDOM_NAME_SIZE]; /* unused if it is public */
    struct strings names;         /* by which browsers may reach it, besides addresses */
};

/* Checks a request's Host and Origin headers, each NULL if absent. Any site can point a name of its
 * own at our address, and any page can send a request here; neither must get an answer. Ports are
 * not checked against our own, since a tunnel or a proxy changes them. */
MUST_USE int access_check_site(const struct access *access, const char *host, const char *origin,
                               struct error *err);

/* Checks the Authorization header, or else the parameter `token`. Each is NULL if absent. */
MUST_USE int access_check_token(const struct access *access, const char *authorization,
                                const char *parameter, struct error *err);
