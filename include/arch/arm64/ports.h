/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Of the runtimes that some architecture lacks, those that arm64 has. See runtimes.h. */
#pragma once

#define OPENJ9_PORT NOT_PORTED

/* The owner_set of those that are NOT_PORTED. */
#define UNPORTED_OWNERS (1U << OWNER_OPENJ9)
