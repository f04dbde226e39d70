---Finds the changes to shared state that interleaved calls of a function can get wrong. It follows the variables that
---the function captures, globals included, into the functions that they hold and the fields that the code names.
local is_vocab = require "dgl.is_vocab"
local usage_of = require "dgl.captures.usage"

local getupvalue, getmetatable, rawget, rawlen, type = debug.getupvalue, debug.getmetatable, rawget, rawlen, type

-- A watch is a flat list of places: how to read one, what holds it, its key, its value, and a name for it.
local PLACE <const> = 5

local function variable(f, index) return (select(2, getupvalue(f, index))) end

local function note(w, read, holder, key, value, name)
  local places, n = w.places, w.size
  places[n + 1], places[n + 2], places[n + 3], places[n + 4], places[n + 5] = read, holder, key, value, name
  w.size = n + PLACE
end

local visit

local function visit_variable(w, read, holder, key, value, name)
  note(w, read, holder, key, value, name)
  if type(value) == "table" then note(w, rawlen, value, nil, rawlen(value), name) end
  visit(w, value, name)
end

-- One of dgl's own functions matters only if it wraps one of the script's.
local function visit_wrapped(w, f)
  for index = 1, math.huge do
    local name, value = getupvalue(f, index)
    if not name then return end
    if type(value) == "function" and usage_of(value) then visit(w, value, name) end
  end
end

local function visit_function(w, f)
  local usage = usage_of(f)
  if not usage then return visit_wrapped(w, f) end
  for _, name in ipairs(usage.names) do
    if not w.named[name] then
      w.named[name], w.names[#w.names + 1] = true, name
    end
  end
  table.move(usage.carried, 1, #usage.carried, #w.carried + 1, w.carried)
  w.carries_entry, w.carries_length = w.carries_entry or usage.carries_entry, w.carries_length or usage.carries_length
  for index = 1, #usage.fields do
    local name, value = getupvalue(f, index)
    if name == "_ENV" and type(value) == "table" then
      for _, global in ipairs(usage.fields[index] or usage.names) do
        visit_variable(w, rawget, value, global, rawget(value, global), global)
      end
    else
      visit_variable(w, variable, f, index, value, name)
    end
  end
end

function visit(w, value, name)
  local kind = type(value)
  -- Only the map's own call of the function is known to give it a number that no other call has.
  local usage = kind == "function" and next(w.name_of) and usage_of(value)
  w.carries_entry = w.carries_entry or usage and usage.carries_second
  if kind ~= "table" and kind ~= "function" or w.name_of[value] then return end
  w.name_of[value] = name
  if kind == "function" then return visit_function(w, value) end
  if is_vocab(value) then return end -- it may grow, and loses nothing
  w.tables[#w.tables + 1] = value
  visit(w, getmetatable(value), name)
  visit(w, rawget(value, "__index"), name)
  visit(w, rawget(value, "__call"), name)
end

-- A method may name fields of tables that were met before it, so this goes on until nothing is new.
local function follow_fields(w)
  local names, tables, tried = w.names, w.tables, {}
  repeat
    local known = #names
    for _, t in ipairs(tables) do
      for k = tried[t] or 1, known do
        local value = rawget(t, names[k])
        if value then visit(w, value, names[k]) end
      end
      tried[t] = known + 1
    end
  until known == #names
end

-- A number that moves when one of the table's numbers or expressions does, in whatever order they come.
local function fingerprint(t)
  local sum = 0
  for _, value in next, t do
    if type(value) == "number" then sum = sum + string.unpack("j", string.pack("n", value)) end
    if type(value) == "userdata" then sum = sum + (tonumber(("%p"):format(value)) or 0) end
  end
  return sum
end

-- Unlike a variable, a field is watched only if the code holds its old value across a call, where it can be lost.
local function note_fields(w, t)
  local name = w.name_of[t]
  for _, key in ipairs(w.carried) do
    note(w, rawget, t, key, rawget(t, key), type(key) == "string" and name .. "." .. key or name)
  end
  if w.carries_length then note(w, rawlen, t, nil, rawlen(t), name) end
  if w.carries_entry then note(w, fingerprint, t, nil, fingerprint(t), name) end
end

local function describe(read, name)
  if read == rawlen then return ("changed the length of the list %q"):format(name) end
  return (read == fingerprint and "added to entries of %q" or "assigned to %q"):format(name)
end

---Returns a function that describes the first such change since now, or gives nil.
---@param f function
---@return fun(): string?
return function(f)
  local w = { places = {}, size = 0, name_of = {}, tables = {}, names = {}, named = {}, carried = {} }
  visit(w, f, "the function")
  follow_fields(w)
  for _, t in ipairs(w.tables) do
    note_fields(w, t)
  end
  return function()
    local places = w.places
    for n = 1, w.size, PLACE do
      local read, before = places[n], places[n + 3]
      local now = read(places[n + 1], places[n + 2])
      if not rawequal(now, before) and (now == now or before == before) then return describe(read, places[n + 4]) end
    end
  end
end
