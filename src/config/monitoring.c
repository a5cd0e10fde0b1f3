#include "config/monitoring.h"

#include <arpa/inet.h>

#include "base/text.h"
#include "base/units.h"

#define AT(field) offsetof(struct monitoring_config, field)

struct monitoring_config monitoring_defaults(void)
{
    return (struct monitoring_config){
        .sample_every_s = 2,
        .idle_after_s = 600,
        .metrics_address = "127.0.0.1",
        .metrics_port = UNKNOWN,
        .hook_timeout_s = 30,
    };
}

/* Host names are refused, since a lookup could block the daemon. */
static int read_address(const json_t *node, void *target, struct error *err)
{
    struct monitoring_config *config = target;
    const char *text = setting_scalar(node, err);
    if (!text)
        return -1;
    struct in6_addr address;
    if (inet_pton(AF_INET, text, &address) != 1 && inet_pton(AF_INET6, text, &address) != 1)
        return error_set(err, ERROR_INVALID,
                         "'%.80s' is not an IP address, such as 127.0.0.1 or 0.0.0.0", text);
    STRING_COPY(config->metrics_address, text);
    return 0;
}

static int read_port(const json_t *node, void *target, struct error *err)
{
    const char *text = setting_scalar(node, err);
    return text ? integer_parse(text, 0, UINT16_MAX, target, err) : -1;
}

const struct setting sampling_settings[] = {
    {"every", AT(sample_every_s), .read = setting_period},
    {"idle_after", AT(idle_after_s), .read = setting_period},
    {0},
};

const struct setting metrics_settings[] = {
    {"address", 0, .read = read_address},
    {"port", AT(metrics_port), .read = read_port},
    {0},
};

const struct setting hook_settings[] = {
    {"command", AT(hook), .read = setting_command},
    {"timeout", AT(hook_timeout_s), .read = setting_period},
    {0},
};
