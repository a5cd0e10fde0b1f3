/* attributes.h - prints the PBS attributes of jobs, queues, servers or nodes. Attributes are a JSON
 * object in display order, whose values are strings, integers or, for a list of resources, objects
 * of those. Records are an object of attributes by name. */
#pragma once
#include "base/json.h"
#include "base/text.h"

/* Zero is "key = value" lines. */
struct pbs_form {
    enum { PBS_TEXT, PBS_XML, PBS_JSON, PBS_DSV } syntax;
    bool wraps;            /* a long line of text continues after a tab */
    const char *delimiter; /* of DSV, or NULL for "|" */
};

/* Takes -F and -D, and passes over any other letter. Reports a bad value, and returns -1. */
int pbs_form_read(struct pbs_form *form, int letter, const char *value);

struct pbs_record_kind {
    const char *json_key;
    const char *heading; /* before the name, in text */
    int indent;
    const char *xml_element, *xml_name_element;
};

void pbs_records_print(const struct pbs_form *form, const struct pbs_record_kind *kind,
                       json_t *records, const char *server);
