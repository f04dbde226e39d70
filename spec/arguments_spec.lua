-- Walks every public function and method: each part of a right call is replaced, in turn, by each wrong value.
-- In a build with the sanitizers, whatever the errors leak fails the run when it ends.
local calls = require "spec.support.calls"
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local internal = require("dgl.core").internal
local path = require "pl.path"
local tablex = require "pl.tablex"

local function trap()
  local meta = {}
  for event in ("index newindex len pairs tostring eq lt le concat add"):gmatch "%a+" do
    meta["__" .. event] = function() error "the trap was sprung" end
  end
  return setmetatable({}, meta)
end

-- Each is { kind, value, name }.
local function wrong_values()
  local cyclic, closed = {}, io.tmpfile()
  cyclic[1], cyclic[2] = cyclic, cyclic
  closed:close()
  local ended, stale = dgl.graph(), dgl.input { 1, 2 }
  return {
    { "nil" },
    { "false", false },
    { "true", true },
    { "string", "text" },
    { "string", "1" },
    { "string", "%s\0", "a NUL" },
    { "nan", 0 / 0 },
    { "infinite", math.huge },
    { "huge", 0x100000001 },
    { "huge", math.maxinteger },
    { "huge", 1e300 },
    { "negative", -1 },
    { "negative", math.mininteger },
    { "zero", 0 },
    { "fraction", 1.5 },
    { "function", function() end, "a function" },
    { "foreign", coroutine.create(print), "a coroutine" },
    { "foreign", closed, "a closed file" },
    { "foreign", debug.upvalueid(trap, 1), "a light userdata" },
    { "stale", stale, "a stale expression" },
    { "ended", ended, "an ended graph" },
    { "collected", expect.collected(dgl.model), "a collected model" },
    { "collected", expect.collected(function() return dgl.model():parameter(2) end), "a collected parameter" },
    { "collected", expect.collected(function() return dgl.trainer.sgd(dgl.model()) end), "a collected trainer" },
    { "tensor", dgl.tensor { 1, 2 }, "a tensor" },
    { "initializer", dgl.init.constant(1), "an initialiser" },
    { "empty", {}, "{}" },
    { "holey", { 1, nil, 1 }, "a list with a hole" },
    { "nested", { { 1, 1 }, { 1 } }, "a ragged table" },
    { "nested", cyclic, "a cyclic table" },
    { "trap", trap(), "a table whose metamethods raise" },
  }
end

-- The kinds that may be accepted in place of a right value. Every other must be refused.
local TAKES = {
  zero = "zero",
  float = "real",
  string = "string",
  boolean = "true false",
  ["function"] = "function",
  list = "empty trap",
  options = "empty trap absent",
  operand = "tensor",
  ["dgl.Initializer"] = "initializer real tensor",
}
local REAL = "infinite huge negative zero fraction"
local GROUPS = { absent = "nil false", real = REAL, number = REAL .. " nan" }

local function set_of(text, set)
  set = set or {}
  for kind in text:gmatch "%S+" do
    set[kind] = true
    set_of(GROUPS[kind] or "", set)
  end
  return set
end

local function is_plain(value) return type(value) == "table" and not getmetatable(value) end

local function class_of(value)
  if is_plain(value) then return value[1] == nil and "options" or "list" end
  if math.type(value) == "integer" and value == 0 then return "zero" end
  if type(value) ~= "userdata" then return math.type(value) or type(value) end
  return internal.is_operand(value) and "operand" or getmetatable(value)
end

-- Strips the marks from a table of arguments, and lists the places in it: each named field, and a list's last item.
local function unmark(given, name, places)
  local plain = {}
  for key, item in pairs(given) do
    local marks = getmetatable(item) == calls.Marked and item or { value = item }
    local tried = places and (name == "" or key == #given or type(key) == "string") and places
    local inner = name == "" and "argument " .. key or ("%s[%s]"):format(name, key)
    plain[key] = marks.value
    if is_plain(marks.value) then plain[key] = unmark(marks.value, inner, tried) end
    if marks.gives then
      local results = unmark(marks.gives, inner .. "'s results", tried)
      plain[key] = function() return table.unpack(results, 1, #marks.gives) end
    end
    if tried then
      local absent = type(key) == "string" and "absent" or name ~= "" and not name:find "results$" and "nil" or ""
      local takes = set_of(table.concat({ TAKES[class_of(plain[key])] or "", marks.also or "", absent }, " "))
      places[inner] = { holder = plain, key = key, takes = takes, skips = set_of(marks.but or "") }
    end
  end
  return plain
end

-- The right table with a hole in it, or with a field that means nothing.
local function spoiled(right)
  local copy = {}
  for key, value in pairs(right) do
    copy[key] = value
  end
  if #right == 0 then
    copy.nonsense = 1
    return { "extra", copy, "an unknown field" }
  end
  copy[#right + 10] = right[#right]
  return { "holey", copy, "a hole before more items" }
end

local function invoke(f, arguments, count)
  local result = f(table.unpack(arguments, 1, count))
  return result
end

local function blames_the_script(message) return type(message) == "string" and message:find "^spec/[^\n]-:%d+: " end

describe("every public function and method", function()
  local folder, top, settings, arguments_of_busted
  local function new_world()
    dgl.configure(settings)
    dgl.seed(1)
    return calls.world()
  end

  setup(function()
    settings = dgl.configure()
    settings.instruction_sets = nil
    folder, top = files.temporary_folder(), path.currentdir()
    for name, content in pairs(calls.FILES) do
      folder:write(name, content)
    end
    arguments_of_busted, _G.arg = arg, { [0] = "script" }
    assert(path.chdir(folder.path))
  end)

  teardown(function()
    _G.arg = arguments_of_busted
    assert(path.chdir(top))
    folder:remove()
    new_world()
  end)

  local function prepare(call)
    local places, f, given = {}, call.prepare(new_world())
    return { f = f, arguments = unmark(given, "", places), count = #given, places = places }
  end

  local function attempt(ready) return pcall(invoke, ready.f, ready.arguments, ready.count) end

  local function report(faults) assert(#faults == 0, #faults .. " faults:\n" .. table.concat(faults, "\n")) end

  it("has a right call in spec/support/calls.lua", function()
    local called, missing, seen = { [dgl.repl] = true }, {}, {}
    for _, call in ipairs(calls.list) do
      called[prepare(call).f] = true
    end
    local function visit(name, value)
      if type(value) == "function" and not called[value] then missing[#missing + 1] = name end
      if type(value) ~= "table" or seen[value] then return end
      seen[value] = true
      for key, item in pairs(value) do
        if not key:find "^__" or key == "__call" then visit(name .. "." .. key, item) end
      end
    end
    visit("dgl", dgl)
    visit("expression", internal.own_methods)
    for name, object in pairs(calls.objects()) do
      local class = type(object) ~= "function" and debug.getmetatable(object)
      while class do
        visit(name, class)
        class = getmetatable(class)
      end
    end
    report(missing)
  end)

  -- Says what was amiss, if anything, and whether the call was accepted.
  local function try(ready, place, wrong)
    local right = place.holder[place.key]
    place.holder[place.key] = wrong[2]
    local accepted, result = attempt(ready)
    place.holder[place.key] = right
    if accepted and not place.takes[wrong[1]] then return "accepted", true end
    local passed = accepted
    if accepted and internal.is_operand(result) then
      passed, result = pcall(function() result:sum_elems():sum_batches():backward { full = true } end)
    end
    return not passed and not blames_the_script(result) and tostring(result) or nil, accepted
  end

  local function walk(call, wrongs, faults)
    local ready = prepare(call)
    local names = tablex.keys(ready.places)
    table.sort(names)
    for _, name in ipairs(names) do
      local right = ready.places[name].holder[ready.places[name].key]
      for i = 1, ready.places[name].skips.all and 0 or #wrongs + (is_plain(right) and 1 or 0) do
        local place = ready.places[name]
        local wrong = wrongs[i] or spoiled(place.holder[place.key])
        if not place.skips[wrong[1]] then
          local fault, accepted = try(ready, place, wrong)
          faults[#faults + 1] = fault and ("%s\t%s\t%s\t%s"):format(call.text, name, wrong[3] or wrong[2], fault)
          if accepted then ready = prepare(call) end
        end
      end
    end
    local passed, problem = attempt(ready)
    if not passed then faults[#faults + 1] = ("%s\tafter the wrong calls\t\t%s"):format(call.text, problem) end
  end

  it("refuses wrong arguments at the script's line, and still takes the right ones", function()
    local wrongs, faults = wrong_values(), {}
    for _, call in ipairs(calls.list) do
      walk(call, wrongs, faults)
    end
    report(faults)
  end)

  -- Each runs `meddle` in the middle of the engine's work on 2·x.
  local function through_operation(stage)
    return function(x, meddle)
      local definition = { name = "twice" }
      for field, f in pairs {
        shape = function(shape) return shape end,
        forward = function(t) return { 2 * t:get(1), 2 * t:get(2) } end,
        backward = function(_, _, dy) return { dy } end,
      } do
        definition[field] = field ~= stage and f or function(...) return meddle() or f(...) end
      end
      local y = dgl.define_op(definition)(x)
      y:sum_elems():backward { full = true }
      return y
    end
  end
  local CALLBACKS = {
    ["an operation's shape"] = through_operation "shape",
    ["an operation's forward"] = through_operation "forward",
    ["an operation's backward"] = through_operation "backward",
    ["a block"] = function(x, meddle)
      return (internal.block(function(e) return meddle() or e * 2 end)(x))
    end,
    ["a map whose other call waits"] = function(x, meddle)
      local function call(i) return i == 1 and dgl.input((x * 2):value()) or meddle() end
      return dgl.map({ 1, 2 }, call)[1]
    end,
    ["the index of a list of inputs"] = function(x, meddle)
      local list = { __len = function() return 3 end, __index = function(_, i) return i == 3 and meddle() or x end }
      dgl.nn.rnn(dgl.model(), { input = 2, hidden = 1 }):transduce(setmetatable({}, list))
      return x * 2
    end,
  }

  for name, run in pairs(CALLBACKS) do
    it("works or is refused inside " .. name .. ", whose result is then right or an error", function()
      local faults = {}
      for _, call in ipairs(calls.list) do
        local ready, problems, reached = prepare(call), {}, false
        local function meddle()
          local passed, problem = attempt(ready)
          reached, problems[#problems + 1] = true, not passed and problem or nil
        end
        local passed, result = pcall(function() return (run(dgl.input { 3, 4 }, meddle):value():flat()) end)
        problems[#problems + 1] = not passed and result or nil
        for _, problem in ipairs(problems) do
          faults[#faults + 1] = not blames_the_script(problem) and ("%s\t%s"):format(call.text, problem) or nil
        end
        if not reached or passed and (result[1] ~= 6 or result[2] ~= 8) then faults[#faults + 1] = call.text end
      end
      report(faults)
    end)
  end
end)
