#include "kube/common/object.h"

#include "base/text.h"

bool kube_operator_holds(const char *operation, const char *value, const json_t *values)
{
    if (string_equal(operation, "Exists") || string_equal(operation, "DoesNotExist"))
        return (value != NULL) == string_equal(operation, "Exists");
    AUTO_STRINGS struct strings listed = {0};
    json_to_strings(values, &listed);
    return (value && strings_contain(&listed, value)) == string_equal(operation, "In");
}
