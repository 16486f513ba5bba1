/* What a script's kernel side could not do, which is said on stderr at the end of a run. */
#pragma once

#include "script/layout.h"

void losses_report(const struct script *script, const volatile struct script_control *control);
