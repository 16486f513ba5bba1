/* Encodes samples as an OTLP ExportProfilesServiceRequest. */
#pragma once

#include "agent/backend_limits.h"
#include "agent/series.h"

/* The release of opentelemetry-proto that otlp.proto follows. Profiles are not stable there yet. */
#define OTLP_VERSION "1.11"

/*
 * Each series becomes a resource. The same input gives the same bytes, with the same profile ids.
 * The caller frees them.
 */
void *otlp_encode(const struct profile *profile, const series_list *list,
		  const struct backend_limits *limits, size_t *size);
