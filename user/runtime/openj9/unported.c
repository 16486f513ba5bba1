/* OpenJ9 on an architecture for which it has no step. */
#include "runtime/common/unported.h"

#include "runtime/openj9/match.h"

UNPORTED_RUNTIME(openj9, OWNER_OPENJ9, "OpenJ9", openj9_match);
