#include "manager/host_views.h"

#include "base/alloc.h"

#define HOSTS_PER_PAGE 12

const struct host_view **host_views_select(struct host_views hosts, struct rpc *rpc)
{
    AUTO_STRINGS struct strings names = {0};
    json_to_strings(json_object_get(rpc->request.body, "hosts"), &names);
    size_t first = (size_t)MAX(json_get_integer(rpc->request.body, "first_host", 0), 0);
    if (names.count || first >= hosts.count)
        first = 0;
    const struct host_view **selected = xcalloc(HOSTS_PER_PAGE + 1, sizeof *selected);
    for (size_t i = first, count = 0; i < hosts.count && count < HOSTS_PER_PAGE; i++) {
        if (!names.count || strings_contain(&names, host_view_name(&hosts.items[i])))
            selected[count++] = &hosts.items[i];
    }
    json_object_update_new(rpc->reply.body, json_pack("{sI si sI}", "first_host", (json_int_t)first,
                                                      "hosts_per_page", HOSTS_PER_PAGE,
                                                      "host_count", (json_int_t)hosts.count));
    return selected;
}
