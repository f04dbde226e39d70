---Whether a value is a vocabulary. It goes by name, since busted loads modules anew for each spec file.
---@param value any
---@return boolean
return function(value)
  local class = type(value) == "table" and getmetatable(value)
  return type(class) == "table" and rawget(class, "__name") == "dgl.vocab"
end
