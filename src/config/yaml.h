/* yaml.h - a YAML file as a tree of JSON values that remember their lines. */
#pragma once
#include "base/error.h"
#include "base/json.h"

#define YAML_MAX_BYTES (1 << 20)
#define YAML_MAX_DEPTH 32
#define YAML_MAX_VALUES 100000

/* Parses one document. Every node becomes {"line": N, "value": V}, where V is a string for any
 * scalar, null for an empty one, or an array or object of nodes. A member's line is its key's. A
 * repeated key, an alias, a second document and pasted typography are errors; each error begins
 * "line N". */
json_t *yaml_parse(const char *text, struct error *err);

static inline json_t *yaml_value(const json_t *node)
{
    return json_object_get(node, "value");
}

static inline int yaml_line(const json_t *node)
{
    return (int)json_get_integer(node, "line", 0);
}
