/* The parameters of a probed function as args.NAME, from its file's DWARF. */
#pragma once

#include "kernel/uprobe_search.h"
#include "script/probe.h"

/* Adds them to the site of a uprobe, or sets its `missing_fields`. */
void site_add_parameters(struct script *script, struct site *site, const struct uprobe_match *match,
			 enum call_convention convention);
