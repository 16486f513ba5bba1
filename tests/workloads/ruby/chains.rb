# chains.rb EXTENSION MODE [NUMBER]: spends its time under the chain that test_ruby.py has for MODE.
require ARGV[0]
$stdout.sync = true

def count(limit)
  i = 0
  i += 1 while i < limit
end

# Often enough for YJIT to compile the chain. The last call does not end.
def warm
  50.times { yield 1 }
  puts "ready"
  yield 1 << 60
end

class Parser
  def parse(limit) = Native.outer(1) { count(limit) }
end

def callback = warm { |limit| Parser.new.parse(limit) }

def nested = warm { |limit| Native.each([0]) { count(limit) } }

def tiny(list) = list[0]

def middle(list) = Native.outer(1) { tiny(list) }

def transitions
  list = [0]
  warm { |limit| Native.outer(limit) { middle(list) } }
end

def descend(depth, limit) = depth > 1 ? descend(depth - 1, limit) : count(limit)

def deep(depth) = warm { |limit| descend(depth, limit) }

def distinct(depth)
  depth.times { |i| eval("def level#{i}(limit) = #{i > 0 ? "level#{i - 1}" : "count"}(limit)") }
  warm { |limit| send("level#{depth - 1}", limit) }
end

def holding = (Native.spin(5) while true)

def released = (Native.release while true)

def computing = (count(1000) while true)

def threads
  Thread.new { holding }
  Thread.new { released }
  Thread.new { computing }
  puts "ready"
  sleep
end

def left = (count(40_000) || Fiber.yield while true)

def right = (count(40_000) || Fiber.yield while true)

def fibers
  one = Fiber.new { left }
  other = Fiber.new { right }
  # Rounds of one length could fall into step with the timer.
  extra = 0
  puts "ready"
  count(24_000 + (extra = (extra + 7919) & 32_767)) || one.resume || other.resume while true
end

def ractors
  Warning[:experimental] = false
  Ractor.new { computing }
  puts "ready"
  sleep
end

def forks
  puts "ready child #{fork { computing }}"
  sleep
end

# Each method lives for a moment, in a class that lives no longer, and has a caller of its own.
4.times { |i| eval("def caller_#{i}(object, name) = object.__send__(name)") }

def churn
  puts "ready"
  (0..).each do |serial|
    name = "made_#{serial % 4}_#{serial}"
    made = Class.new
    made.class_eval("def #{name} = count(5000)")
    __send__("caller_#{serial % 4}", made.new, name)
    GC.start(full_mark: false) if serial % 8 == 0
  end
end

# The same for methods that grow old. Every kind of collection frees them, or moves their neighbours.
def aging
  puts "ready"
  (0..).each do |round|
    made = Array.new(8) do |i|
      name = "made_#{(round + i) % 4}_#{round}"
      ["caller_#{(round + i) % 4}", Class.new { class_eval("def #{name} = count(10_000)") }.new, name]
    end
    3.times { GC.start(full_mark: false) }
    GC.start(immediate_mark: false, immediate_sweep: false) if round % 3 == 0
    4.times { made.each { |call| __send__(*call) } }
    made.clear
    round % 16 == 0 ? GC.compact : GC.start
  end
end

def python
  require "fiddle"
  library = Fiddle.dlopen(Dir["/usr/lib/*/libpython3.*.so.1"].first)
  Fiddle::Function.new(library["Py_Initialize"], [], Fiddle::TYPE_VOID).call
  run = Fiddle::Function.new(library["PyRun_SimpleString"], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_INT)
  run.call("def guest():\n print('ready', flush=True)\n while True: pass\nguest()")
end

def parked
  Native.outer(1) do
    puts "ready"
    $stdin.gets # parked
  end
end

def rounds
  puts "ready"
  Native.outer(0) while $stdin.gets
end

__send__(ARGV[1], *ARGV[2..].map(&:to_i))
