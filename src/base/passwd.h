/* passwd.h - the caller's own account, for code that the client links.
 *
 * A static program cannot safely load the host's NSS modules, so this asks getent(1). That takes
 * milliseconds: it is for when the environment does not say. */
#pragma once

/* Places in a line of passwd(5). */
enum passwd_field { PASSWD_HOME = 5, PASSWD_SHELL = 6 };

/* NULL if there is no such account, or the field is empty. The caller frees it. */
char *passwd_own(enum passwd_field field);
