/* What holds for Pyroscope whichever protocol reaches it. */
#pragma once

#include "agent/backend_limits.h"
#include "agent/protocol.h"

extern const struct backend_limits pyroscope_limits;

/* The frame that takes the place of the outer ones in a stack that is too deep. */
extern const struct symbol pyroscope_depth_marker;

/* Refines the verdict on a request of one series by the words of the reply. */
void pyroscope_judge_error(const struct reply *reply, struct outcome *out);
