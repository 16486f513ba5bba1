/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Where a thread-local variable is, in the terms of ELF's thread-local storage (TLS). */
#pragma once

#include "types.h"

/* What the dynamic linker writes into a slot of the GOT. Later ones are cheaper to follow. */
enum tls_access {
	TLS_NONE,
	TLS_MODULE, /* the number of the variable's file, and then its offset in that one's block */
	TLS_DESCRIPTOR, /* a function, and then what TLS_OFFSET has, or a pointer to those two */
	TLS_OFFSET,	/* the offset from the thread pointer */
	TLS_FIXED,	/* a variable of the executable needs no slot */
};

#define TLS_IS_BLOCK 1 /* a slot of TLS_MODULE stands for the whole block, and has no offset */
#define TLS_IS_GLIBC 2 /* the process's threads are glibc's, and not musl's */

struct tls_place {
	u64 slot;
	u64 addend; /* to the address that the slot gives, or else to the thread pointer */
	u32 access; /* enum tls_access */
	u32 flags;
};
