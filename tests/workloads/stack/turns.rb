# One thread sleeps. The main one takes turns between two chains, which a torn read would mix.

def red_leaf = "red" * 20
def blue_leaf = "blue" * 20
def red = red_leaf
def blue = blue_leaf
def sleeps = sleep

Thread.new { sleeps }
puts "ready"
$stdout.flush
while true
  red
  blue
end
