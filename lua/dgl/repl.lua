---`dgl.repl()`: the REPL, opened from inside a script.
local repl = require "dgl.cli.repl"
local scope = require "dgl.cli.scope"

---Opens the REPL, where the caller's locals can be read and assigned. The script goes on when the input ends (Ctrl-D).
return function() repl(scope.at(2), "Ctrl-D returns to the script.") end
