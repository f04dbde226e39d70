-- A right call of each public function and method, as source text over a world of objects that are made on first use.
--
-- An argument's value says what may stand in its place: see TAKES in spec/arguments_spec.lua. `also(value, kinds)` adds
-- kinds that may be accepted, `but(value, kinds)` names kinds that are not tried, and `any(value)` is never replaced.
-- `gives(...)` is a callback whose last result is replaced too.
local cases = require "spec.support.cases"
local dgl = require "dgl"
local internal = require("dgl.core").internal

local calls = {}

calls.FILES = {
  words = "a b\n",
  tagged = "a|X b|Y\n",
  trees = "(S a)\n",
  conllu = "1\ta\t_\t_\t_\t_\t0\t_\t_\t_\n",
  pairs = "a\tb\n",
  vectors = "a 1 2\n",
  idx = "\0\0\8\1\0\0\0\1\7",
  json = "[1]",
  vocab = "a\nb\n",
  clusters = "0\ta\n1\tb\n",
  dynet = "#Parameter# /W {2,2} 65 ZERO_GRAD\n" .. ("+1.00000000e+00 "):rep(4) .. "\n",
}
calls.FILES.nested = calls.FILES.dynet:gsub("/W", "/sub/W")

local OBJECTS = {
  model = "dgl.model()",
  W = "model:parameter({ 2, 2 }, { name = 'W' })",
  w = "model:parameter(1)",
  owner = "W and model",
  E = "model:lookup(3, 2)",
  x = "dgl.input { 1, 2 }",
  t = "dgl.tensor { 1, 2 }",
  loss = "(W * x):sum_elems()",
  trainer = "dgl.trainer.adam(owner)",
  vocab = "dgl.data.vocab 'vocab'",
  batches = "dgl.data.batches { 1, 2 }",
  schedule = "dgl.schedule.plateau(trainer)",
  sink = "io.tmpfile()",
  bar = "dgl.progress(2, { file = sink })",
  log = "dgl.scalars 'curves'",
  op = "dgl.define_op { name = 'op', shape = same, forward = same }",
  linear = "dgl.nn.linear(model, { input = 2, output = 2 })",
  mlp = "dgl.nn.mlp(model, { input = 2, hidden = 2, output = 2 })",
  lstm = "dgl.nn.lstm(model, { input = 2, hidden = 2, masked = true })",
  state = "lstm:start():step(x)",
  coupled = "dgl.nn.coupled_lstm(model, { input = 2, hidden = 2, skip = true })",
  skipping = "coupled:start():step(x)",
  lagging = "dgl.nn.rnn(model, { input = 2, hidden = 2, lags = true }):start()",
  birnn = "dgl.nn.birnn(model, { input = 2, hidden = 2 })",
  tree = "dgl.nn.child_sum_tree_lstm(model, { input = 2, hidden = 2 })",
  chain = "dgl.nn.unidirectional_tree_lstm(model, { input = 2, hidden = 2 })",
  node = "tree:node(x)",
  crf = "dgl.nn.crf(model, { tags = 2 })",
  attention = "dgl.nn.multi_head_attention(model, { input = 2, causal = true })",
  decoding = "attention:start():step(x)",
  transformer = "dgl.nn.transformer_layer(model, { input = 2, memory = 2, causal = true })",
  softmax = "dgl.nn.standard_softmax(model, { input = 2, classes = 2 })",
  classes = "dgl.nn.class_factored_softmax(model, { input = 2, clusters = 'clusters', vocab = vocab })",
}

-- Each line is a call, unless it is indented: then it continues the last.
local CALLS = [[
dgl.seed(maybe(0))
dgl.clock()
dgl.memory()
dgl.devices()
dgl.configure({ threads = but(1, 'zero'), autobatch = true, weight_decay = 0.0, memory_limit = 0.0,
  precision = 'float32', instruction_set = 'baseline', device = 'CPU', profiling = 0 })
dgl.tensor(also({ 1.0, datum }, 'number tensor'), maybe({ 2, batch = 1 }))
dgl.tensor(also({ { 1.0 }, { datum } }, 'number tensor'))
t:shape()
t:size()
t:get(1)
t:set(1, datum)
t:flat()
t:totable()
t:argmax()
t:topk(1)
t:clone()
dgl.graph({ inference = false, autobatch = true, immediate = false, check_validity = false,
  nested = but(false, 'true') })
g:forward(x)
g:invalidate()
g:clear()
g:checkpoint()
(g:checkpoint() or g).revert(g)
g.close(also(g, 'ended'))
g:size()
g:dot()
g:profile()
g:plot(but('graph.dot', 'string'), { fold = true })
g:dump(but({ file = but('dump', 'absent'), values = true, gradients = true, nan_check_only = true },
  'absent empty trap'))
dgl.input(also({ 1.0, datum }, 'number tensor'), maybe(2))
dgl.sparse_input({ 1 }, { datum }, 2, maybe(datum))
x:shape()
x:value()
x:device()
x:set(also({ 1.0, datum }, 'number tensor'))
E[1].set(E[1], { 2 })
loss:scalar()
loss:backward({ full = true })
(loss:backward() or loss).gradient(loss)
meta(x).__add(also(x, 'number'), also(x, 'number'))
meta(x).__sub(also(x, 'number'), also(x, 'number'))
meta(x).__mul(also(W, 'number'), also(x, 'number'))
meta(x).__div(also(x, 'number'), also(x, 'number'))
meta(x).__pow(also(x, 'number'), also(x, 'number'))
meta(x).__unm(x)
meta(x).__index(any(x), also(1, 'string'))
meta(E).__index(any(E), also({ 1, 2 }, 'string'))
dgl.map(items, same)
dgl.infer(items, same, { batch = also(1, 'huge') })
dgl.block(same)
dgl.define_op({ name = 'op', shape = same, forward = same, backward = same })
op(x)
apply({ name = 'op', shape = gives({ 2 }), forward = gives(also({ 1.0, datum }, 'tensor')),
  backward = gives({ also({ 1.0, datum }, 'tensor') }) }, x)
dgl.check_gradients(owner, gives(loss), { samples = also(1, 'huge'), tolerance = 0.1 })
dgl.beam_search(any(0), gives(x), { max_length = but(2, 'huge'), width = also(2, 'huge'),
  best = also(1, 'huge'), first = any(1), stop = 1, length_penalty = 0.5, softmax = true })
dgl.model({ weight_decay = 0.1, device = 'CPU' })
model:sub(maybe('sub'))
model:parameter({ 2 }, { name = 'p', init = also({ 1.0, datum }, 'real tensor initializer'), device = 'CPU' })
model:lookup(2, 2, { name = 'L', init = dgl.init.normal(), device = 'CPU' })
owner:parameters()
owner:get('/W')
owner:count()
owner:gradient_norm()
owner:zero_gradients()
owner:save('saved', { format = 'safetensors', key = '/k', append = false, graph = loss })
owner:load('nested', { key = '/sub' })
owner:load_string(FILES.nested, { key = '/sub' })
dgl.load('nested', { key = '/sub', device = 'CPU', weight_decay = 0.1 })
dgl.load_string(FILES.nested, { key = '/sub', device = 'CPU', weight_decay = 0.1 })
dgl.contents('dynet')
W:name()
W:shape()
W:value()
W:gradient()
W:factors()
W:const()
E:const(1)
W:set(also({ { 1.0, 2.0 }, { 1.0, datum } }, 'number'))
E:set_entry(1, also({ 1.0, datum }, 'number tensor'))
W:set_updated(true)
W:is_updated()
W:is_lookup()
W:load('dynet', maybe('/W'))
dgl.init.glorot({ gain = 1.0 })
dgl.init.saxe({ gain = 1.0 })
dgl.init.normal({ mean = 0.0, variance = 1.0 })
dgl.init.uniform(1.0, maybe(2.0))
dgl.init.constant(1.0)
dgl.init.identity({})
dgl.init.from_file('words')
dgl.init.entries(items)
dgl.checkpoint.save('saved', also({ model = owner, trainer = trainer }, 'extra'))
dgl.checkpoint.load(dgl.checkpoint.save('saved', { model = owner }) or 'saved', also({ model = model }, 'extra'))
dgl.trainer.sgd(model, { learning_rate = 0.1, clip = 1.0, sparse = true, distributed = false })
dgl.trainer.cyclical_sgd(model, { learning_rate_max = 0.1, step_size = 2.0, gamma = 0.5 })
trainer:update()
trainer:restart(maybe(0.1))
trainer:state(W)
trainer:status()
meta(trainer).__newindex(trainer, 'learning_rate', 0.1)
meta(trainer).__newindex(trainer, 'sparse', true)
dgl.schedule.warmup(trainer, { steps = also(2, 'huge') })
dgl.schedule.step(trainer, { every = also(2, 'huge'), factor = 0.5, warmup = count })
dgl.schedule.cosine(trainer, { steps = also(2, 'huge'), minimum = 0.0, warmup = 0 })
dgl.schedule.plateau(trainer, { factor = 0.5, patience = count, threshold = 0.1, minimum = 0.0, mode = 'max' })
schedule:step(1.0)
schedule:state()
schedule:restore({ kind = 'plateau', peak = 0.1, count = count, warmup = count, factor = 0.5,
  patience = count, threshold = 0.0, minimum = 0.0, mode = 'min', cuts = count,
  waited = count, best = 1.0 })
dgl.train({ model = owner, trainer = trainer, data = items, loss = gives(w),
  epochs = but(also(1, 'zero'), 'huge'), batch = also(1, 'huge'), shuffle = true, evaluate = gives(1.0), metric = 'm',
  mode = 'min', patience = also(1, 'huge'), schedule = schedule, before_epoch = same, size = gives(1.0),
  unit = 'u', save_every = 1.0, keep = record, state = record, quiet = but(true, 'absent') })
dgl.train({ model = owner, trainer = trainer, data = items, batch_loss = gives(w, maybe(1.0)), epochs = any(1),
  evaluate = gives(1, also({ other = datum }, 'extra')), quiet = any(true) })
dgl.train({ model = owner, trainer = trainer, data = items, batch_loss = gives(w), epochs = any(1), quiet = any(true) })
dgl.parallel.train({ workers = also(1, 'huge'), trainer = also(trainer, 'collected'), train = items, dev = items,
  epochs = but(0, 'absent huge infinite'), dev_every = count, report_every = count, learn = same,
  save = same, monitor = same, log = sink })
dgl.parallel.worker()
dgl.distributed.rank()
dgl.distributed.size()
dgl.distributed.local_rank()
dgl.distributed.shard(items)
dgl.distributed.sum(also({ 1.0, datum }, 'number'))
dgl.distributed.wait()
dgl.distributed.bytes_summed()
dgl.flags.parse('about', { { 'rate', any(1), maybe('help'), takes = 'count', needs = 'rate', free = true } })
dgl.flags.training('about', maybe({ { 'size' } }))
dgl.flags.settings(any(1))
dgl.progress(2.0, { label = 'l', unit = 'u', file = sink, done = 1.0 })
bar:advance(maybe(1.0), maybe('note', 'number'))
bar:finish()
dgl.scalars('curves', { from = count })
log:add('tag', datum, count)
log:close()
dgl.vocab()
vocab:id('a')
vocab:word(1)
vocab:has('a')
vocab:add(also({ 'a', 'b' }, 'string'), maybe(count))
vocab:count('a')
vocab:cut({ min_count = count, size = count })
vocab:save('saved')
vocab:freeze({ unknown = 'a' })
vocab:state()
vocab:restore(also({ words = { 'a', 'b' }, counts = { 1, count }, frozen = true, unknown = 1 }, 'extra'))
dgl.data.sentences('words')
dgl.data.tagged('tagged')
dgl.data.trees('trees')
dgl.data.conllu('conllu')
dgl.data.pairs('pairs', { columns = { 'a', 'b' } })
dgl.data.vectors('vectors')
dgl.data.idx('idx')
dgl.data.stream.sentences('words')
dgl.data.stream.tagged('tagged')
dgl.data.stream.trees('trees')
dgl.data.stream.conllu('conllu')
dgl.data.stream.pairs('pairs', { columns = { 'a', 'b' } })
dgl.data.stream.vectors('vectors')
dgl.data.stream.idx('idx')
dgl.data.json('json')
dgl.data.vocab('vocab')
dgl.data.write_conllu('saved', { also({ also({ form = also('a', 'number'), head = also(0, 'huge') }, 'extra'),
  comments = { 'c' }, empty_nodes = { also({ id = also('1.1', 'fraction'), form = any 'a' }, 'extra') } }, 'extra') })
dgl.data.fill_lookup(E, vocab, 'vectors', { lowercase = true })
dgl.data.batches(items, { size = also(1, 'huge'), shuffle = true, seed = 0, drop_last = false })
batches:each()
batches:next()
batches:epoch()
batches:state()
batches:restore({ count = 2, shuffle = true, seed = 0, epoch = also(1, 'huge'), taken = 0 })
dgl.tools.vocab('words', { vocab_size = also(5, 'huge'), cutoff = also(0, 'huge'), classes = 0, output_vocab = 'saved',
  cntk = true, report = same })
dgl.tools.labels('words', { output = also({ 'labels' }, 'string'), column = also({ also(1, 'negative huge') },
  'negative huge'),
  tagged = false, trace_level = count, report = same })
dgl.tools.svd('dynet', { name_regex = 'W', keep_ratio = 0.5, aligned_size = also(1, 'huge'), report = same })
dgl.tools.plot('dynet', { output_dot = 'saved', fold = true, report = same })
dgl.tools.inspect(maybe('dynet'))
dgl.tools.convert('dynet', { output = 'saved', format = 'dynet', report = same })
dgl.nn.linear(model, { input = 2, output = 2, bias = true, name = 'n' })
dgl.nn.mlp(model, { input = 2, hidden = { 2 }, output = 2, activation = also('tanh', 'function'), dropout = 0.5 })
dgl.nn.rnn(model, { input = 2, hidden = 2, layers = 1, dropout = 0.5, dropout_h = 0.5, lags = true })
dgl.nn.lstm(model, { input = 2, hidden = 2, forget_bias = 1.0, layer_norm = true, masked = true, weight_noise = 0.1 })
dgl.nn.coupled_lstm(model, { input = 2, hidden = 2, dropout_c = 0.5, peepholes = true, skip = true })
dgl.nn.birnn(model, { input = 2, hidden = 2, layers = 1, cell = 'gru' })
dgl.nn.child_sum_tree_lstm(model, { input = 2, hidden = 2, layers = 1, forget_bias = 1.0 })
dgl.nn.nary_tree_lstm(model, { input = 2, hidden = 2, arity = 2 })
dgl.nn.unidirectional_tree_lstm(model, { input = 2, hidden = 2, layers = 1 })
dgl.nn.crf(model, { tags = 2 })
dgl.nn.multi_head_attention(model, { input = 2, heads = 1, memory = 2, causal = true, bias = true })
dgl.nn.transformer_layer(model, { input = 2, heads = 1, hidden = 2, memory = 2, norm_first = true, dropout = 0.5 })
dgl.nn.standard_softmax(model, { input = 2, classes = 2, weights = W, bias = true })
dgl.nn.class_factored_softmax(model, { input = 2, clusters = 'clusters', vocab = vocab, bias = true })
dgl.nn.hierarchical_softmax(model, { input = 2, clusters = 'clusters', vocab = vocab })
linear:parameters()
meta(linear).__call(any(linear), x)
meta(mlp).__call(any(mlp), x)
mlp:set_dropout(maybe(0.5))
lstm:start(maybe({ x, x }))
lstm:transduce({ x, x })
coupled:transduce({ x, x })
coupled:set_dropout(maybe(0.5), maybe(0.5), maybe(0.5))
lstm:set_sparsity(0.5)
state:step(x)
lagging:step(x, maybe(x))
skipping:step(x)
state:output()
skipping:output()
state:previous()
state:h()
state:s()
state:detach()
state:set_h({ x })
state:set_s({ x, x })
birnn:transduce({ x, x })
birnn:encode({ x, x })
birnn:set_dropout(maybe(0.5))
tree:node(maybe(x), maybe({ node, node }))
chain:node(maybe(x), maybe({ node, node }))
node:output()
node:h()
node:s()
crf:loss(also({ x, x }, 'tensor'), also({ 1, 2 }, 'nested'))
crf:decode(W, maybe({ 2 }))
meta(attention).__call(any(attention), x, { memory = x, mask = dgl.input(1) })
attention:keep(x, maybe({ x, x }))
attention:attend(x, { x, x }, maybe(dgl.input(1)))
attention:start(maybe({ x, x }))
decoding:step(x)
decoding:output()
decoding:previous()
decoding:detach()
meta(transformer).__call(any(transformer), x, { memory = x, mask = dgl.input(1), memory_mask = dgl.input(1) })
transformer:start(maybe({ x, x }), { memory = x })
transformer:set_dropout(maybe(0.5))
softmax:neg_log_softmax(x, { 1, 2 })
softmax:full_logits(x)
softmax:full_log_distribution(x)
softmax:sample(x)
classes:neg_log_softmax(x, { 1, 2 })
classes:full_log_distribution(x)
classes:sample(x)
classes:class_logits(x)
classes:class_log_distribution(x)
classes:subclass_logits(x, 1)
classes:subclass_log_distribution(x, 1)
dgl.random_normal({ 2 }, maybe(0.0), maybe(1.0))
dgl.random_bernoulli(2, 0.5, maybe(1.0))
dgl.random_uniform(2, maybe(0.0), maybe(1.0))
dgl.random_gumbel(2, maybe(0.0), maybe(1.0))
dgl.noise(x, 0.5)
dgl.dropout(x, 0.5)
dgl.dropout_dim(x, 1, 0.5)
dgl.dropout_batch(x, 0.5)
dgl.block_dropout(x, 0.5)
dgl.to_device(x, 'CPU')
dgl.poisson_loss(loss, 0)
dgl.top_k(x, 1)
dgl.crf_decode(W, W)
]]

for _, trainer in ipairs(internal.trainers()) do
  local options = {}
  for i, option in ipairs(trainer) do
    options[i] = option.name .. " = 0.5"
  end
  CALLS = CALLS .. ("dgl.trainer.%s(model, { %s })\n"):format(trainer.name, table.concat(options, ", "))
end

-- A layer needs a line above only for other options than these.
for name in require("pl.tablex").sort(dgl.nn) do
  local start = ("dgl.nn.%s("):format(name)
  if not CALLS:find(start, 1, true) then CALLS = CALLS .. start .. "model, { input = 2, hidden = 2 })\n" end
end

calls.Marked = {}

local function mark(value, field, kinds)
  local marked = getmetatable(value) == calls.Marked and value or { value = value }
  return setmetatable(
    { value = marked.value, also = marked.also, but = marked.but, [field] = (marked[field] or "") .. " " .. kinds },
    calls.Marked
  )
end

local function also(value, kinds) return mark(value, "also", kinds) end
local function any(value) return mark(value, "but", "all") end

local WORDS = {
  dgl = dgl,
  io = io,
  FILES = calls.FILES,
  meta = debug.getmetatable,
  same = function(x) return x end,
  apply = function(definition, x) dgl.define_op(definition)(x):sum_elems():backward { full = true } end,
  gives = function(...) return setmetatable({ gives = { ... } }, calls.Marked) end,
  also = also,
  any = any,
  but = function(value, kinds) return mark(value, "but", kinds) end,
  maybe = function(value, kinds) return also(value, "absent " .. (kinds or "")) end,
  count = also(1, "zero huge"),
  datum = also(1.0, "nan"),
  items = also({ any(1), any(2) }, "nested"),
  record = also({}, "extra nested holey"),
}

local compiled = {}
local function evaluate(source, world)
  compiled[source] = compiled[source] or assert(load("local _ENV = ... return " .. source, "=spec/" .. source))
  return compiled[source](world)
end

local World = {}
function World.__index(world, name)
  world[name] = WORDS[name] or evaluate(assert(OBJECTS[name], name), world)
  return world[name]
end

-- Starts a graph, which is the world's `g`. The current folder must hold FILES.
function calls.world() return setmetatable({ g = dgl.graph() }, World) end

function calls.objects()
  local world, objects = calls.world(), {}
  objects.g = world.g
  for name in pairs(OBJECTS) do
    objects[name] = name ~= "sink" and world[name] or nil
  end
  return objects
end

-- Each call has a `text`, and `prepare(world)`, which gives the function and the list of its arguments.
calls.list = {}

local function listed(f, ...) return f, { ... } end

for text in CALLS:gsub("\n  ", " "):gmatch "[^\n]+" do
  local callee, arguments = text:match "^(.-)(%b())$"
  local object, method = callee:match "^(%w+):([%w_]+)$"
  local parts = { object and ("%s.%s, %s"):format(object, method, object) or callee }
  parts[2] = arguments ~= "()" and arguments:sub(2, -2) or nil
  local source = table.concat(parts, ", ")
  table.insert(calls.list, { text = text, prepare = function(world) return listed(evaluate(source, world)) end })
end

-- The other operations are called as in the recorded cases, and their rows say what else each argument takes.

local rows = {}
for _, row in ipairs(internal.operations()) do
  rows[row.name] = rows[row.name] or {}
  table.insert(rows[row.name], row)
end

local BY_TYPE = { expr = "tensor", operand = "number tensor", number = "real", indices = "nested", ints = "empty trap" }

local function by_rows(name, value, fits)
  for _, row in ipairs(rows[name]) do
    for position, argument in ipairs(row.arguments) do
      if fits(position, argument) then
        value = also(value, (BY_TYPE[argument.type] or "") .. (argument.optional and " absent" or ""))
        value = argument.default == "0" and also(value, "zero") or value
      end
    end
  end
  return value
end

local function marked_arguments(name, arguments)
  for i, value in ipairs(arguments) do
    for key, option in pairs(type(value) == "table" and value or {}) do
      value[key] = by_rows(name, option, function(_, argument) return argument.name == key end)
    end
    for _, row in ipairs(rows[name]) do
      value = #row.arguments < i and also(value, "absent") or value
    end
    -- An optional operand may be left out, so that what follows moves up.
    local skipped = 0
    arguments[i] = by_rows(name, value, function(position, argument)
      skipped = (position == 1 and 0 or skipped)
      local fits = position >= i and position <= i + skipped
      skipped = skipped + (argument.optional and argument.type == "expr" and 1 or 0)
      return fits
    end)
  end
  return arguments
end

-- Calls `note(name, arguments)` for each operation that the case calls.
local function replay(case, note)
  local env = { dgl = {} }
  setmetatable(env.dgl, {
    __index = function(_, name)
      return function(...)
        local result = dgl[name](...)
        if rows[name] then note(name, { ... }) end
        return result
      end
    end,
  })
  for k, input in ipairs(case.inputs) do
    env[string.char(96 + k)] = dgl.input(input.data, { batch = input.batch, table.unpack(input.shape) })
  end
  evaluate(case.call, env)
end

local function form_of(name, arguments)
  for _, value in ipairs(arguments) do
    name = name .. " " .. (type(value) == "table" and type(value[1]) .. "s" or type(value))
  end
  return name
end

local seen = {}
for _, case in ipairs(cases) do
  replay(case, function(name, given)
    local form = form_of(name, given)
    if seen[form] or name == "poisson_loss" then return end -- its row calls the count an index
    seen[form] = true
    local function prepare()
      local found
      replay(case, function(other, arguments) found = found or form_of(other, arguments) == form and arguments end)
      return dgl[name], marked_arguments(name, found)
    end
    table.insert(calls.list, { text = ("dgl.%s in %s"):format(name, case.call), prepare = prepare })
  end)
end

return calls
