/* attributes.h - a job or a node as PBS lists it, and the forms in which that is printed.
 *
 * Attributes are a JSON object in the order in which they are shown. A value is a string, an
 * integer, or for a list of resources an object of those. */
#pragma once
#include "base/json.h"
#include "base/text.h"

/* "key = value" lines, and a blank one. With `wrap`, a long value goes on after a tab. */
void pbs_attributes_print(json_t *attributes, int indent, bool wrap);

/* A `Data` document with one `element` for each member of `records`, an object of attributes by
 * name. The name comes first, as `name_element`. */
void pbs_attributes_print_xml(json_t *records, const char *element, const char *name_element);
