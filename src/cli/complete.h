/* complete.h - `gpulot __complete`, which the scripts in completions/ call for candidates. */
#pragma once

/* `words` is a command line up to the word being typed, which is last and may be empty. Prints
 * "WORD<tab>DESCRIPTION" for each word that fits; or ":files"; or ":command N" if a command of the
 * user's begins at word N, counting from 0. It starts no daemon. */
void complete(char *const *words);
