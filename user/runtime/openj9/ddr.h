/* OpenJ9's DDR blob, j9ddr.dat: the layouts and constants of the VM that it was built with. */
#pragma once

#include "base/hashmap.h"

struct ddr {
	struct hashmap values; /* by a hash of the kind and the names */
};

/* -EBADMSG for a damaged blob, -EOPNOTSUPP for another version or word size. */
int ddr_parse(struct ddr *ddr, const void *data, size_t size);
void ddr_deinit(struct ddr *ddr);

/* Each is false, and leaves `out` alone, if the blob does not have it. */
bool ddr_size(const struct ddr *ddr, const char *type, u64 *out);
bool ddr_offset(const struct ddr *ddr, const char *type, const char *field, u64 *out);
/* Constants move between the blob's groups from release to release, so any group's will do. */
bool ddr_constant(const struct ddr *ddr, const char *name, u64 *out);
