# Prints the output of `unspool doctor --verifier` with the name of its `kernel`. Fails if a program
# took more than `budget` instructions, or if the output has no such figure.

{ print kernel ": " $0 }

/ [1-9][0-9]* of [0-9]+ verified instructions$/ {
	programs++
	if ($(NF - 4) > budget) {
		print kernel ": FAIL  that is more than the budget of " budget
		failed = 1
	}
}

END { exit failed || !programs }
