---The first line of each public method that is written in Lua, where a dot in place of the colon would otherwise fail
---somewhere inside dgl.
local raise = require("dgl.core").internal.raise
local show = require("dgl.nn.options").show

---Raises unless `self` is an object of the class, or of a subclass.
---@param what string
---@param self any
---@param class any
return function(what, self, class)
  local found = getmetatable(self)
  while found ~= class do
    if type(found) ~= "table" then
      raise(("%s: the first argument must be its object, got %s; call a method with a colon"):format(what, show(self)))
    end
    found = getmetatable(found)
  end
end
