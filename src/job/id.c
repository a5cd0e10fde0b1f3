#include "job/id.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"

int job_id_parse(const char *text, struct job_id *id, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy;
    int64_t number = 0, index = NO_INDEX;
    if (integer_parse(strsep(&rest, "."), 0, INT64_MAX, &number, NULL) < 0 ||
        (rest && integer_parse(rest, 0, INT32_MAX, &index, NULL) < 0))
        return error_set(err, ERROR_NOT_FOUND, "no job '%.80s'; an id looks like 12 or 12.3", text);
    *id = (struct job_id){number, (int)index};
    return 0;
}

int job_id_from_json(const json_t *string, struct job_id *id, struct error *err)
{
    AUTO_FREE char *text = json_to_bytes(string);
    return job_id_parse(text ? text : "", id, err);
}

struct label job_id_label(struct job_id id)
{
    struct label label;
    if (id.index == NO_INDEX)
        snprintf(label.text, sizeof label.text, "%" PRId64, id.number);
    else
        snprintf(label.text, sizeof label.text, "%" PRId64 ".%d", id.number, id.index);
    return label;
}

json_t *job_id_to_json(struct job_id id)
{
    return id.number ? json_string(job_id_label(id).text) : json_null();
}

struct job_id job_id_of_key(const json_t *object, const char *key)
{
    struct job_id id = NO_JOB;
    if (json_is_string(json_object_get(object, key)))
        IGNORE(job_id_from_json(json_object_get(object, key), &id, NULL));
    return id;
}

static int add_range(char *range, int **indexes, size_t *count, struct error *err)
{
    int64_t first = 0, step = 1;
    char *span = strsep(&range, ":");
    if (integer_parse(strsep(&span, "-"), 0, INT32_MAX, &first, err) < 0)
        return -1;
    int64_t last = first;
    if ((span && integer_parse(span, first, INT32_MAX, &last, err) < 0) ||
        (range && integer_parse(range, 1, INT32_MAX, &step, err) < 0))
        return -1;
    if ((int64_t)*count + (last - first) / step >= ARRAY_MAX_MEMBERS)
        return error_set(err, ERROR_REFUSED, "an array has at most %d members", ARRAY_MAX_MEMBERS);
    for (int64_t index = first; index <= last; index += step)
        *ARRAY_PUSH(*indexes, *count) = (int)index;
    return 0;
}

static int compare_indexes(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int *array_parse(const char *text, size_t *count, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    AUTO_FREE int *indexes = xcalloc(1, sizeof *indexes);
    *count = 0;
    for (char *rest = copy; rest;) {
        if (add_range(string_trim(strsep(&rest, ",")), &indexes, count, err) < 0) {
            if (err && err->kind == ERROR_INVALID)
                error_wrap(err, "'%.80s' is not an array such as 1-100, 0,2,5 or 1-99:2", text);
            return NULL;
        }
    }
    qsort(indexes, *count, sizeof *indexes, compare_indexes);
    for (size_t i = 1; i < *count; i++) {
        if (indexes[i] == indexes[i - 1]) {
            error_set(err, ERROR_INVALID, "the array names %d twice", indexes[i]);
            return NULL;
        }
    }
    return TAKE(indexes);
}
