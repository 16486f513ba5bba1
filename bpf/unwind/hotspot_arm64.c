// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Recognises where a compiled method is in its frame's life, by the arm64 code around the pc. */
#include "unwind/hotspot_step.h"

/* Only the host can tell. */
STEP int hotspot_match_running(struct walk *w UNUSED)
{
	return false;
}
