/* What to tell a user who asks for a uprobe on a function of a managed language. */
#pragma once

/*
 * Both give sentences that the caller frees, or NULL if the file's name is not of that kind. The
 * first is for a virtual machine or its launcher, and the second for a file that one of them runs.
 */
char *uprobe_advice_for_vm(const char *path);
char *uprobe_advice_for_source(const char *path);
