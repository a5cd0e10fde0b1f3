#include "api/reservations.h"

#include "base/alloc.h"

static int compare_beginnings(const void *a, const void *b)
{
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    int order = strcmp(json_get_string(first, "begin", ""), json_get_string(second, "begin", ""));
    return order ? order
                 : strverscmp(json_get_string(first, "id", ""), json_get_string(second, "id", ""));
}

json_t *reservations_fetch(struct session *session, struct error *err)
{
    AUTO_JSON json_t *all = json_array();
    for (int64_t from = 1; from;) {
        AUTO_JSON json_t *page = session_ask(
            session, json_pack("{ss sI}", "op", "reservations", "from", (json_int_t)from), err);
        if (!page)
            return NULL;
        json_array_extend(all, json_object_get(page, "reservations"));
        from = json_get_integer(page, "next", 0);
    }
    size_t count = json_array_size(all);
    AUTO_FREE json_t **sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(all, i);
    qsort(sorted, count, sizeof *sorted, compare_beginnings);
    json_t *report = json_pack("{s[]}", "reservations");
    for (size_t i = 0; i < count; i++)
        json_array_append(json_object_get(report, "reservations"), sorted[i]);
    return report;
}
