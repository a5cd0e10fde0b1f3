#include "request/share.h"

#include "base/text.h"

static const char *const level_names[] = {"warn", "stop", "cap"};

const char *share_level_name(enum share_level level)
{
    return level_names[level];
}

int share_level_parse(const char *text, enum share_level *level, struct error *err)
{
    int found = string_index(level_names, ARRAY_LEN(level_names), text);
    if (found < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not warn, stop or cap", text);
    *level = (enum share_level)found;
    return 0;
}
