/* attribute.h - the facts about a card or a MIG slice that a request can name. */
#pragma once
#include "inventory/node.h"

enum attribute_type {
    ATTRIBUTE_TEXT,
    ATTRIBUTE_FLAG,    /* the text "true" or "false" */
    ATTRIBUTE_VERSION, /* numbers split by dots */
    ATTRIBUTE_NUMBER,
    ATTRIBUTE_MIB,
    ATTRIBUTE_GIB,
    ATTRIBUTE_SIZE, /* read in MiB, but compared only with a size that has its unit */
};

struct attribute {
    const char *name;
    enum attribute_type type;
    int id; /* shared by aliases of one fact */
};

struct attribute_value {
    char text[128]; /* "" if unknown; a number is here too, in decimal */
    int64_t number; /* UNKNOWN unless it is a number, and known */
};

/* The prefix of an attribute that names a node's label, as in label.rack. */
#define ATTRIBUTE_LABEL_PREFIX "label."

/* In any letter case. NULL for an unknown name, with an error that lists the known ones. */
const struct attribute *attribute_find(const char *name, struct error *err);

/* Whether the attribute is the host's, and so can be read without a card. */
bool attribute_is_of_host(const struct attribute *attribute);

/* Reads the card, or its MIG slice if `slice` is not NULL. `name` is as given to attribute_find. */
struct attribute_value attribute_read(const struct attribute *attribute, const char *name,
                                      const struct node *node, const struct gpu *gpu,
                                      const struct mig_slice *slice);

/* The size of its memory: the slice's, the card's, or the host's if memory is unified. */
int64_t attribute_memory_mib(const struct node *node, const struct gpu *gpu,
                             const struct mig_slice *slice);

/* The same, less what the driver keeps for itself. Shares divide this. */
int64_t attribute_usable_mib(const struct node *node, const struct gpu *gpu,
                             const struct mig_slice *slice);

/* The advertised size, or UNKNOWN. A slice's size comes from its profile's name. */
int64_t attribute_nominal_gib(const struct node *node, const struct gpu *gpu,
                              const struct mig_slice *slice);
