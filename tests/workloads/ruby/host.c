/* Embeds Ruby, and starts it with its own arguments once it has read a line. */
#include <stdio.h>

void ruby_init_stack(void *address);
void ruby_init(void);
void *ruby_options(int argc, char **argv);
int ruby_run_node(void *node);

int main(int argc, char **argv)
{
	puts("waiting");
	fflush(stdout);
	getchar();
	ruby_init_stack(&argv);
	ruby_init();
	return ruby_run_node(ruby_options(argc, argv));
}
