/* The named numbers that scripts take from headers. No header is needed when a script runs. */
#pragma once

#include "script/ast.h"

bool constant_from_headers(const char *name, u64 *value);

/* Looks in the script's own enums, then in the headers, and then in the kernel's enums. */
bool constant_find(struct script *script, const char *name, struct member *constant);
void constants_list(struct script *script, name_list *names);

/* NULL for an unknown number. */
const char *constant_syscall_name(u64 number);
