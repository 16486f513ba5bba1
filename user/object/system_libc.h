/* Finds the C library that most programs of this machine use. unspool's own may be built in. */
#pragma once

/* These give a path that the caller frees, or NULL. With musl, both give the same file. */
char *system_libc_path(void);
char *system_linker_path(void);
