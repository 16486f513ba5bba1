// Counts the words of its input, with enough templates to keep a compiler busy.
#include <iostream>
#include <map>
#include <regex>

int main()
{
	std::map<std::string, int> counts;
	std::regex word("\\w+");

	for (std::string line; std::getline(std::cin, line);) {
		for (std::sregex_iterator at(line.begin(), line.end(), word), end; at != end; ++at)
			counts[at->str()]++;
	}
	for (const auto &[text, count] : counts)
		std::cout << text << ' ' << count << '\n';
}
