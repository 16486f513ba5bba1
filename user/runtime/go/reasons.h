/* Go's own words for why a goroutine waits. Their numbers differ from release to release. */
#pragma once

#include "os/memory.h"
#include "runtime/go/program.h"

#define GO_REASON_LIMIT 96
#define GO_REASON_SIZE 40

struct go_reasons {
	u64 table;				     /* in the process; 0 if it was not found */
	char texts[GO_REASON_LIMIT][GO_REASON_SIZE]; /* each is read when it is first met */
};

void go_reasons_find(struct go_reasons *reasons, const struct memory *memory,
		     const struct go_program *program, u64 bias);
/* It is "waiting" where Go has no word. */
const char *go_reason_text(struct go_reasons *reasons, const struct memory *memory, u8 reason);
