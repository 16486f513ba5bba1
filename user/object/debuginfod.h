/*
 * A client of debuginfod servers. It shares its cache and its variables with elfutils' client,
 * which has no static library.
 */
#pragma once

/*
 * Opens the debug file with this build id: from the cache, or else from the first server in
 * DEBUGINFOD_URLS that has it. Returns the descriptor, or -1. Without servers it looks nowhere.
 */
int debuginfod_open(const char *build_id);
