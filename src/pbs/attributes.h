/* attributes.h - prints a job's or a node's PBS attributes: a JSON object in display order, whose
 * values are strings, integers or, for a list of resources, objects of those. */
#pragma once
#include "base/json.h"
#include "base/text.h"

/* Prints "key = value" lines and a blank line. With `wrap`, a long value continues after a tab. */
void pbs_attributes_print(json_t *attributes, int indent, bool wrap);

/* Prints a `Data` document with one `element` for each of `records`, an object of attributes by
 * name. The name comes first, as `name_element`. */
void pbs_attributes_print_xml(json_t *records, const char *element, const char *name_element);
