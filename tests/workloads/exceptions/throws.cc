// Throws in each way that C++ has. `throws N` does each of them N times.
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <vector>

#define SITE extern "C" __attribute__((noinline))

namespace shop
{
template <typename T> struct Missing {
};
} // namespace shop

namespace
{
struct Local {
};
} // namespace

struct Guard {
	~Guard()
	{
		__asm__ volatile("");
	}
};

SITE void throws_standard()
{
	throw std::runtime_error("no");
}

SITE void throws_template()
{
	throw shop::Missing<long>();
}

SITE void throws_local()
{
	throw Local();
}

SITE void throws_number()
{
	throw 7;
}

SITE void throws_in_library()
{
	(void)std::vector<int>().at(1);
}

// The unwinder is resumed after the destructor, which is no new throw.
SITE void cleans_up()
{
	Guard guard;

	throws_number();
}

SITE void rethrows()
{
	try {
		throws_template();
	} catch (...) {
		throw;
	}
}

SITE void rethrows_pointer()
{
	std::exception_ptr kept;

	try {
		throws_local();
	} catch (...) {
		kept = std::current_exception();
	}
	std::rethrow_exception(kept);
}

// This type's name lies far from all that the program reads, so its page is never in memory.
__asm__(".pushsection .rodata\n"
	".skip 4 << 20\n"
	"untouched_name: .asciz \"N4shop9UntouchedE\"\n"
	".skip 4 << 20\n"
	".popsection\n"
	".pushsection .data.rel.ro, \"aw\"\n"
	".balign 8\n"
	"untouched_type: .quad _ZTVN10__cxxabiv117__class_type_infoE + 16, untouched_name\n"
	".popsection");
extern "C" char untouched_type[] __attribute__((visibility("hidden")));
extern "C" void *allocate_exception(size_t) __asm__("__cxa_allocate_exception");
extern "C" void throw_exception(void *, void *, void (*)(void *)) __asm__("__cxa_throw");

SITE void throws_untouched()
{
	throw_exception(allocate_exception(1), untouched_type, nullptr);
}

int main(int, char **argv)
{
	for (int round = atoi(argv[1]); round; round--) {
		for (auto site : { throws_standard, throws_in_library, cleans_up, rethrows,
				   rethrows_pointer, throws_untouched }) {
			try {
				site();
			} catch (...) {
			}
		}
	}
}
