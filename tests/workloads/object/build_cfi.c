/* Builds one file's table of frame layouts. Prints its rows, rules, bytes and CPU seconds. */
#include <fcntl.h>

#include "base/clock.h"
#include "object/object.h"

int main(int argc, char **argv)
{
	AUTO(object) struct object *object = NULL;
	AUTO_FREE struct cfi_table *table = NULL;
	u64 began = clock_read(CLOCK_PROCESS_CPUTIME_ID);

	if (argc != 2 || object_open(open(argv[1], O_RDONLY | O_CLOEXEC), argv[1], -1, &object) ||
	    object_build_cfi(object, &table))
		return 1;
	printf("%u %u %u %f\n", table->row_count, table->rule_count, table->size,
	       (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - began) / SECOND);
	return 0;
}
