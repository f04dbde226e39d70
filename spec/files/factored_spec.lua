local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local models = require "spec.support.models"
local svd = require "dgl.tools.svd"

local X = { 1, -2, 0.5, 3 }

local function build()
  local model = dgl.model { weight_decay = 0.01 }
  return model, model:parameter({ 5, 4 }, { name = "W" }), model:parameter(5, { name = "b" })
end

local function train(trainer, loss, steps)
  for _ = 1, steps do
    dgl.graph()
    loss():backward()
    trainer:update()
  end
end

local function loss_of(W, b)
  return function() return dgl.squared_norm(W * dgl.input(X) + b) end
end

-- How many floats the graph's steps have computed with each weight.
local function computed(g)
  local floats = {}
  for _, step in ipairs(require("dgl.core").internal.steps(g, "spec")) do
    if step.weight then floats[step.weight] = (floats[step.weight] or 0) + step.bytes // 4 end
  end
  return floats
end

describe("a factored parameter", function()
  local folder, plain, small, other, model, W, b
  before_each(function()
    dgl.seed(1)
    dgl.graph()
    folder = files.temporary_folder()
    plain, small, other = folder.path .. "/plain", folder.path .. "/small", folder.path .. "/other"
    model, W, b = build()
    model:save(plain)
    svd(plain, { name_regex = "W", keep_ratio = 0.01, aligned_size = 2, output = small })
    model:load(small)
  end)
  after_each(function() folder:remove() end)

  it("keeps its name and shape, and counts and multiplies its factors", function()
    local B, C = W:factors()
    assert.same({ "parameter /W {5, 4}", "parameter /W#B {5, 2}", "parameter /W#C {2, 4}" }, {
      tostring(W),
      tostring(B),
      tostring(C),
    })
    assert.equal(B, (W:factors()))
    assert.is_nil(b:factors())
    assert.same({ 2, 9 * 2 + 5 }, { #model:parameters(), model:count() })
    expect.close((B * C):value():flat(), W:value())
    expect.error("/W is factored, so only its factors have gradients", function() W:gradient() end)
  end)

  it("keeps its old values in a constant that was made before an update", function()
    local before, constant = W:value():flat(), W:const()
    loss_of(W, b)():backward()
    dgl.trainer.sgd(model):update()
    assert.are_not.same(before, W:value():flat())
    expect.close(before, constant:value())
    expect.close((dgl.tensor(before, W:shape()) * dgl.input(X)):value():flat(), (constant * dgl.input(X)):value())
  end)

  it("multiplies without forming the matrix, in batches and in blocks", function()
    local block = dgl.block(function(A, x) return A * x + b end)
    local want = (W:value() * dgl.input(X) + b):value():flat()
    local g, ys = dgl.graph(), {}
    for _, A in ipairs { W, W:const() } do
      for _, y in ipairs {
        A * dgl.input(X) + b,
        dgl.affine_transform { b, A, dgl.input(X) },
        block(A, dgl.input(X)),
        block(A, dgl.input(X)),
      } do
        ys[#ys + 1] = y
      end
    end
    for _, y in ipairs(ys) do
      expect.close(want, y:value())
    end
    assert.same({ ["/W#B"] = 8 * 5, ["/W#C"] = 8 * 2 }, computed(g))
    expect.error("cannot multiply {5, 4} by {3}", function() return W * dgl.input { 1, 2, 3 } end)
  end)

  it("is the product, made once, for any other use, and has the right gradients", function()
    local block = dgl.block(function(y) return dgl.transpose(W) * y end)
    local g = dgl.graph()
    local sum = dgl.sum_elems(W + W:const())
    assert.near(2 * dgl.sum_elems(W:value()):scalar(), sum:scalar(), 1e-5)
    dgl.sum { block(b * 2), block(b * 3) }:value()
    assert.equal(2 * 20, computed(g)["/W#B"])
    dgl.graph()
    assert(dgl.check_gradients(model, function()
      local y = dgl.tanh(W * dgl.input({ 1, 2, 3, 4, -1, 0, 1, 0.5 }, { 4, batch = 2 }) + b)
      return dgl.sum_batches(dgl.squared_norm(block(y) + block(b))) + dgl.squared_norm(W)
    end))
  end)

  it("runs a recurrent layer as the product would", function()
    local function outputs(load)
      local m = dgl.model()
      local lstm = dgl.nn.lstm(m, { input = 4, hidden = 6 })
      load(m)
      dgl.graph()
      local state = lstm:start()
      for _ = 1, 3 do
        state = state:step(dgl.input(X))
      end
      return state:output():value():flat()
    end
    local factored = outputs(function(m)
      m:save(other)
      svd(other, { name_regex = ".*", aligned_size = 1, output = other })
      m:load(other)
      m:save(other, { format = "dynet" })
    end)
    expect.close(factored, outputs(function(m) m:load(other) end))
  end)

  it("trains like its two factors, from fresh state, with clipping and decay", function()
    model:load(plain)
    local trainer = dgl.trainer.momentum(model, { clip = 0.5 })
    train(trainer, loss_of(W, b), 2)
    model:load(small)
    local B, C = W:factors()
    for _, tensor in pairs(trainer:state(B)) do
      assert.equal(0, dgl.squared_norm(tensor):scalar())
    end
    expect.error("only its factors have state", function() trainer:state(W) end)
    local twin = dgl.model { weight_decay = 0.01 }
    local B2, C2 = twin:parameter({ 5, 2 }, { init = B:value() }), twin:parameter({ 2, 4 }, { init = C:value() })
    train(trainer, function() return dgl.squared_norm(W * dgl.input(X)) end, 3)
    train(
      dgl.trainer.momentum(twin, { clip = 0.5 }),
      function() return dgl.squared_norm(B2 * (C2 * dgl.input(X))) end,
      3
    )
    expect.close(B2:value():flat(), B:value())
    expect.close(C2:value():flat(), C:value())
  end)

  it("freezes as a whole, through changes of rank, or a factor at a time", function()
    local trainer = dgl.trainer.sgd(model)
    W:set_updated(false)
    model:load(plain)
    assert.is_false(W:is_updated())
    model:load(small)
    local before = W:value():flat()
    train(trainer, loss_of(W, b), 1)
    assert.same(before, W:value():flat())
    local B, C = W:factors()
    local b_before, c_before = B:value():flat(), C:value():flat()
    C:set_updated(true)
    train(trainer, loss_of(W, b), 1)
    assert.same(b_before, B:value():flat())
    assert.not_same(c_before, C:value():flat())
  end)

  it("is saved as factors, or for DyNet as the product", function()
    train(dgl.trainer.sgd(model), loss_of(W, b), 1)
    model:save(other, { key = "/x" })
    local copy = dgl.load(other, { key = "/x" })
    assert.same({ model:count(), models.values(model) }, { copy:count(), models.values(copy) })
    model:save(other, { format = "dynet" })
    copy:load(other)
    assert.same({ 25, models.values(model) }, { copy:count(), models.values(copy) })
    copy:get("/W"):load(small)
    assert.equal(23, copy:count())
  end)

  it("becomes plain when it is set, and old expressions are refused", function()
    local g = dgl.graph()
    local old = W * dgl.input(X)
    W:set(1)
    assert.is_nil(W:factors())
    expect.error("recorded before its parameters changed", function() g:forward(old) end)
    local new = W * dgl.input(X)
    expect.close({ 2.5, 2.5, 2.5, 2.5, 2.5 }, g:forward(new))
    model:load(small)
    expect.error("recorded before its parameters changed", function() g:forward(new) end)
  end)

  it("stays as it was after a failed load", function()
    local function ones(name, m, n) return { name, "F32", { m, n }, models.pack("f", 1):rep(m * n) } end
    local B, before = W:factors(), models.values(model)
    local huge = { "b", "F64", { 5 }, models.pack("d", 1, 1, 1, 1, 1e300) }
    for text, tensors in pairs {
      ["/b"] = { ones("W#B", 5, 3), ones("W#C", 3, 4), huge },
      ["/b:"] = { ones("W", 5, 4), huge },
      ["only one of its two factors"] = { ones("W#B", 5, 3), huge },
      ["{5, 3} and {2, 4}"] = { ones("W#B", 5, 3), ones("W#C", 2, 4), huge },
      ["both whole and as factors"] = { ones("W#B", 5, 1), ones("W#C", 1, 4), ones("W", 5, 4), huge },
      ["shape {5, 6} in the file"] = { ones("W#B", 5, 1), ones("W#C", 1, 6), huge },
    } do
      expect.error(text, function() model:load_string(models.foreign(table.unpack(tensors))) end)
      assert.equal(B, (W:factors()))
      assert.same(before, models.values(model))
    end
  end)

  it("resumes exactly from a checkpoint, whatever the rank before", function()
    local run = { model = model, trainer = dgl.trainer.adam(model) }
    for _, path in ipairs { small, plain } do
      model:load(path)
      train(run.trainer, loss_of(W, b), 2)
      dgl.graph()
      loss_of(W, b)():backward()
      dgl.checkpoint.save(other, run)
      train(run.trainer, loss_of(W, b), 2)
      local wanted = models.values(model)
      for _, before in ipairs { plain, small } do
        local model2, W2, b2 = build()
        local trainer2 = dgl.trainer.adam(model2)
        model2:load(before)
        train(trainer2, loss_of(W2, b2), 1)
        if before ~= path then
          expect.error("at another rank", function() dgl.checkpoint.load(other, { trainer = trainer2 }) end)
        end
        dgl.checkpoint.load(other, { model = model2, trainer = trainer2 })
        train(trainer2, loss_of(W2, b2), 2)
        assert.same(wanted, models.values(model2))
      end
    end
  end)

  it("resumes from a checkpoint that was compressed", function()
    model:load(plain)
    local run = { model = model, trainer = dgl.trainer.adam(model), epoch = 3 }
    train(run.trainer, loss_of(W, b), 2)
    dgl.checkpoint.save(other, run)
    local state = run.trainer:state(b).m:flat()
    svd(other, { name_regex = ".*", aligned_size = 2, output = other })
    run.epoch = 1
    dgl.checkpoint.load(other, run)
    assert.same({ 3, state }, { run.epoch, run.trainer:state(b).m:flat() })
    assert.equal(0, dgl.squared_norm(run.trainer:state((W:factors())).m):scalar())
  end)
end)
