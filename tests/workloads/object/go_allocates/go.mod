module allocates

go 1.18
