// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Sends an object that may be larger than one piece. */
#include "copy/copy.h"

#define MAX_PIECES 4 /* of COPY_LIMIT bytes, for one object */

ASSERT_SHORT_LOOP(MAX_PIECES);

STEP int copy_whole(struct walk *w, u64 address, u64 size)
{
	if (size > MAX_PIECES * COPY_LIMIT)
		return false;
	for (u64 done = 0; done < MAX_PIECES * COPY_LIMIT && done < size; done += COPY_LIMIT) {
		if (!copy_bytes(w, address + done, size - done))
			return false;
	}
	return true;
}
