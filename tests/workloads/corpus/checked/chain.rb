def leaf
  start = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
  while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < start + 0.15
    count = 0
    count += 1 while count < 10000
  end
end

def middle = leaf

def outer = middle

outer
