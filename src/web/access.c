#include "web/access.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"

/* Less any port. The caller frees it. */
static char *name_in(const char *host)
{
    const char *colon = strrchr(host, ':');
    bool has_port = colon && !colon[1 + strspn(colon + 1, "0123456789")];
    return xstrndup(host, has_port ? (size_t)(colon - host) : strlen(host));
}

static bool is_address(const char *name)
{
    struct in6_addr address;
    size_t length = strlen(name);
    if (length < 2 || *name != '[' || name[length - 1] != ']')
        return inet_pton(AF_INET, name, &address) == 1;
    AUTO_FREE char *inside = xstrndup(name + 1, length - 2);
    return inet_pton(AF_INET6, inside, &address) == 1;
}

static bool is_origin_of(const char *origin, const char *host)
{
    const char *rest = string_starts(origin, "http://")    ? origin + strlen("http://")
                       : string_starts(origin, "https://") ? origin + strlen("https://")
                                                           : NULL;
    return rest && strcasecmp(rest, host) == 0;
}

int access_check_site(const struct access *access, const char *host, const char *origin,
                      struct error *err)
{
    if (!host)
        return error_set(err, ERROR_INVALID, "the request has no Host header");
    AUTO_FREE char *name = name_in(host);
    const struct strings *names = &access->names;
    if (!is_address(name) &&
        string_index((const char *const *)names->items, names->count, name) < 0)
        return error_set(err, ERROR_DENIED,
                         "this server does not answer to the name '%.100s'; 'gpulot web "
                         "--allow-host NAME' adds one",
                         name);
    if (origin && !is_origin_of(origin, host))
        return error_set(err, ERROR_DENIED, "a page of '%.100s' may not use the server at '%.100s'",
                         origin, host);
    return 0;
}

/* The time taken says nothing of how much is right. A token's length is no secret. */
static bool is_token(const struct access *access, const char *offered)
{
    if (strlen(offered) != sizeof access->token - 1)
        return false;
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < sizeof access->token - 1; i++)
        difference |= (unsigned char)(offered[i] ^ access->token[i]);
    return difference == 0;
}

int access_check_token(const struct access *access, const char *authorization,
                       const char *parameter, struct error *err)
{
    static const char scheme[] = "Bearer ";
    if (access->is_public)
        return 0;
    bool is_bearer = authorization && strncasecmp(authorization, scheme, strlen(scheme)) == 0;
    const char *offered = is_bearer ? authorization + strlen(scheme) : parameter;
    if (!offered)
        return error_set(err, ERROR_DENIED,
                         "give the token that 'gpulot web' printed, as 'Authorization: Bearer "
                         "TOKEN' or as ?token=TOKEN");
    if (!is_token(access, offered))
        return error_set(err, ERROR_DENIED, "the token is wrong; each 'gpulot web' has a new one");
    return 0;
}
