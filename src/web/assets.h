/* assets.h - the files of src/web/page, which the build compiles in. */
#pragma once
#include <stddef.h>

struct asset {
    const char *name;
    const unsigned char *bytes;
    size_t length;
};

/* Ends with a NULL name. */
extern const struct asset assets[];

/* NULL if there is none. */
const struct asset *asset_find(const char *name);

/* Its Content-Type. */
const char *asset_type(const struct asset *asset);
