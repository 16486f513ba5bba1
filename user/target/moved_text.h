/*
 * Programs copy their code to huge pages, and put the copy in the place of the file's mapping. The
 * kernel then lists anonymous, memfd or hugetlbfs memory there. A page of it counts as the file's
 * again if the file is still loaded around it, and the page holds exactly the file's bytes.
 */
#pragma once

#include "target/process.h"

/* Settles the mappings that have `may_be_copy`. The process's memory and files must be open. */
void process_find_moved_text(struct process *process);
/* Whether the process still has the file's bytes in this mapping, judged by some of its pages. */
bool process_holds_file_code(const struct process *process, const struct mapping *mapping);
/* Retires copies that have been overwritten, of which no record tells. True if there were any. */
bool process_drop_changed_copies(struct process *process);
