# shapes.rb EXTENSION: spins under many kinds of frame, and prints Ruby's own backtrace of each.
require ARGV[0]
$stdout.sync = true

def here
  own = Native.spin(10) && caller_locations(0)
  puts own.reverse.map { |frame| "#{frame.label} (#{frame.path}:#{frame.lineno})" }.join(";")
end

module Shapes
  module Mixin
    def mixed = here
  end

  class Base
    def inherited_one
      "text" =~ /x/ # Its frame now has a record of the match in place of its method.
      here
    end
  end

  class Derived < Base
    include Mixin

    def self.make = here

    def blocks
      Native.outer(1) do
        Native.outer(1) do
          here
        end
      end
    end

    def closure = -> { here }

    def größe = here
    alias size größe

    define_method(:defined) { here }

    class_eval("def long\n#{"@a = [@a].size\n" * 400}here\n#{"@a = 1\n" * 9}end", "long.rb", 1)
  end
end

object = Shapes::Derived.new
anonymous = Class.new { def nameless = here }.new
while true
  object.mixed
  object.inherited_one
  Shapes::Derived.make
  object.blocks
  object.closure.call
  object.size
  object.defined
  object.long
  anonymous.nameless
  puts "round"
end
