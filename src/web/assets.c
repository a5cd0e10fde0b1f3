#include "web/assets.h"

#include "base/text.h"

const struct asset *asset_find(const char *name)
{
    const struct asset *asset = assets;
    while (asset->name && !string_equal(asset->name, name))
        asset++;
    return asset->name ? asset : NULL;
}

const char *asset_type(const struct asset *asset)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"}, {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},   {".svg", "image/svg+xml"},
        {".json", "application/json"},
    };
    const char *ending = strrchr(asset->name, '.');
    for (size_t i = 0; ending && i < ARRAY_LEN(types); i++) {
        if (string_equal(ending, types[i][0]))
            return types[i][1];
    }
    return "application/octet-stream";
}
