/* In place of libFuzzer: gives the target each file that is named. */
#include <stdio.h>

#include "base/file.h"
#include "fuzz.h"

#define INPUT_MAX_BYTES (1 << 20)

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        AUTO_TEXT struct text input = {0};
        struct error err;
        if (file_read(argv[i], INPUT_MAX_BYTES, &input, &err) < 0) {
            fprintf(stderr, "%s\n", err.text);
            return 1;
        }
        fprintf(stderr, "Running: %s\n", argv[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)text_get(&input), input.length);
    }
    return 0;
}
