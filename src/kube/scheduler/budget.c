#include "kube/scheduler/budget.h"

#include "base/text.h"
#include "kube/common/object.h"

static bool expression_holds(const json_t *expression, const json_t *labels)
{
    return kube_operator_holds(
        json_get_string(expression, "operator", ""),
        json_get_string(labels, json_get_string(expression, "key", ""), NULL),
        json_object_get(expression, "values"));
}

/* An empty selector selects every pod, and an absent one none. */
static bool selects(const json_t *selector, const json_t *labels)
{
    const char *key;
    size_t i;
    json_t *item;
    json_object_foreach (json_object_get(selector, "matchLabels"), key, item) {
        if (!json_equal(item, json_object_get(labels, key)))
            return false;
    }
    json_array_foreach (json_object_get(selector, "matchExpressions"), i, item) {
        if (!expression_holds(item, labels))
            return false;
    }
    return json_is_object(selector);
}

const char *kube_budgets_take(const json_t *budgets, const json_t *labels, json_t *taken)
{
    size_t i;
    json_t *budget;
    json_array_foreach (budgets, i, budget) {
        if (!selects(kube_field(budget, "spec", "selector"), labels))
            continue;
        AUTO_FREE char *name = kube_object_name(budget);
        int64_t count = json_get_integer(taken, name, 0) + 1;
        if (count > json_get_integer(json_object_get(budget, "status"), "disruptionsAllowed", 0))
            return kube_text(budget, "metadata", "name");
        json_object_set_new(taken, name, json_integer(count));
    }
    return NULL;
}
