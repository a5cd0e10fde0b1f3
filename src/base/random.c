#include "base/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

void random_name(char name[RANDOM_NAME_SIZE])
{
    uint64_t bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        abort();
    snprintf(name, RANDOM_NAME_SIZE, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}
